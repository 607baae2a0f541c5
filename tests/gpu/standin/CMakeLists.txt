# The stand-ins for libcuda, GDRCopy and NVML, and on-standin, which runs a PE on them.
set(STANDIN_DIR "${CMAKE_CURRENT_BINARY_DIR}/lib")
set(FERRY_ON_STANDIN "${CMAKE_CURRENT_BINARY_DIR}/on-standin" CACHE INTERNAL "")
configure_file(on-standin.in "${FERRY_ON_STANDIN}" @ONLY)

add_library(standin_cuda SHARED events.c fatbin.c guard.c modules.cpp rules.c streams.c
  "${PROJECT_SOURCE_DIR}/executor/standin/machine.cpp")
target_link_libraries(standin_cuda PRIVATE ferry_ptx_interpreter)
ferry_add_standin_driver(standin_cuda "stand-in GPU" 13000)
target_include_directories(standin_cuda INTERFACE "${PROJECT_SOURCE_DIR}/executor")
set_target_properties(standin_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
set_source_files_properties(fatbin.c PROPERTIES
  COMPILE_DEFINITIONS "KERNELS_FOR_CPU=\"$<TARGET_FILE:ferry_cpu_kernels>\"")

add_library(standin_gdrcopy SHARED "${PROJECT_SOURCE_DIR}/executor/standin/gdrcopy.c")
set_target_properties(standin_gdrcopy PROPERTIES OUTPUT_NAME gdrapi SOVERSION 2)
target_link_libraries(standin_gdrcopy PRIVATE standin_cuda Threads::Threads)

add_library(standin_nvml SHARED "${PROJECT_SOURCE_DIR}/executor/standin/nvml.c")
set_target_properties(standin_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_libraries(standin_nvml PRIVATE standin_cuda)

foreach(target standin_cuda standin_gdrcopy standin_nvml)
  set_target_properties(${target} PROPERTIES
    C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY "${STANDIN_DIR}")
  target_include_directories(${target} PRIVATE
    "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/device")
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
endforeach()
