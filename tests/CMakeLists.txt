include(FerryTest)

# Later suites rerun the tests of earlier ones. Those not named here come last.
set(suites unit boot net proxy host coll executor device gpu rdma cluster)
file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/.*" "")
list(APPEND suites ${lists})
list(REMOVE_DUPLICATES suites)
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()

# What the tests labelled threads run, which is all that ThreadSanitizer's stage builds.
add_custom_target(thread_programs)
add_dependencies(thread_programs boot_job coll_test failures_job failures_observed host_test msg_test
                 proxy_engine proxy_free_core proxy_node_links coll_internal teams_test unit_programs
                 coll_general survival_job ferry_cpu_kernels)

# CI runs AddressSanitizer on the tests labelled memory. These are the suites of the library's C
# code, which owns the heaps, reads peers' packets and cleans up after failures.
add_custom_target(memory_programs)
add_dependencies(memory_programs cluster_all_to_all ferry_cpu_kernels gpu_failed work_queue)
foreach(suite unit boot net proxy host coll msg teams rdma ofi faults survival gpu/host)
  set_property(DIRECTORY ${suite} APPEND PROPERTY LABELS memory)
  get_property(programs DIRECTORY ${suite} PROPERTY BUILDSYSTEM_TARGETS)
  foreach(program IN LISTS programs)
    get_target_property(excluded ${program} EXCLUDE_FROM_ALL)
    if(NOT excluded)
      add_dependencies(memory_programs ${program})
    endif()
  endforeach()
endforeach()
