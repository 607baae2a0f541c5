ferry_unit_test(rdma_disorder broken_links.c disorder.c notes.c stripes.c wire.c)

# stand_in(TARGET NAME SOURCE...): libNAME.so.1, alone in a folder.
function(stand_in target name)
  add_library(${target} SHARED ${ARGN})
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${target}.d")
endfunction()

if(FERRY_WITH_VERBS)
  ferry_unit_test(rdma_choice choice.c)

  stand_in(mock_verbs ibverbs mock/bus.c mock/nics.c mock/queues.c)
  target_include_directories(mock_verbs SYSTEM PUBLIC ${VERBS_INCLUDE_DIRS})
  add_library(rdma_on_mock OBJECT on_mock.c ../net/conformance/harness.c ../support/cases.c)
  target_include_directories(rdma_on_mock PRIVATE "${PROJECT_SOURCE_DIR}/tests")
  target_link_libraries(rdma_on_mock PUBLIC ferry_internal mock_verbs)
  target_link_options(rdma_on_mock INTERFACE LINKER:--wrap=interface_prefix_bits
    LINKER:--wrap=interface_has_gateway LINKER:--wrap=interface_bond_members
    LINKER:--wrap=interface_number)
  ferry_test_program(rdma_nics INTERNAL nics.c connect.c lanes.c relaxed.c sysfs.c vendors.c)
  ferry_test_program(rdma_rails INTERNAL rails.c)
  ferry_test_program(rdma_put_cost INTERNAL put_cost.c)
  ferry_test_program(rdma_fence INTERNAL fence.c)
  target_link_libraries(rdma_fence PRIVATE mock_verbs)
  target_link_libraries(rdma_nics PRIVATE rdma_on_mock)
  target_link_libraries(rdma_rails PRIVATE rdma_on_mock)
  target_link_libraries(rdma_put_cost PRIVATE mock_verbs)

  set(on_mock FERRYRUN_LAUNCHER=none FERRY_TRANSPORT=verbs
    "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_verbs>")
  ferry_job_test(net.mock_verbs.nics NODES 1 COMMAND $<TARGET_FILE:rdma_nics> all
    ENV ${on_mock} FERRY_VERBS_RAILS=1)
  ferry_job_test(net.mock_verbs.rails NODES 2 COMMAND $<TARGET_FILE:rdma_rails> all
    ENV ${on_mock} FERRY_VERBS_RAILS=1)
  ferry_job_test(net.mock_verbs.many_rails NODES 3
    COMMAND $<TARGET_FILE:rdma_rails> with_too_many_rails_all_pes_use_the_same_ones ENV ${on_mock})
  # The mock's NICs reach only their own process, and node peers need none.
  ferry_job_test(net.mock_verbs.node_links NODES 2 COMMAND $<TARGET_FILE:proxy_node_links> all
    ENV ${on_mock})
  foreach(rails 1 2)
    ferry_job_test(net.mock_verbs.conformance.${rails} NODES 1 COMMAND $<TARGET_FILE:net_conformance> all
      ENV ${on_mock} FERRY_VERBS_RAILS=${rails} PRINTS "verbs: everything_starts_again")
    ferry_job_test(net.mock_verbs.fence.${rails} NODES 1 COMMAND $<TARGET_FILE:rdma_fence>
      ENV ${on_mock} FERRY_VERBS_RAILS=${rails} FERRY_DIRECT=0)
  endforeach()
  ferry_job_test(net.mock_verbs.conformance.lanes NODES 1 COMMAND $<TARGET_FILE:net_conformance> all
    ENV ${on_mock} FERRY_VERBS_RAILS=2 FERRY_VERBS_QPS=2 PRINTS "verbs: everything_starts_again")
  ferry_job_test(net.mock_verbs.conformance.broadcom NODES 1
    COMMAND $<TARGET_FILE:net_conformance> all
    ENV ${on_mock} FERRY_TEST_MOCK_VENDOR=0x14e4 PRINTS "verbs: everything_starts_again")
  ferry_job_test(net.mock_verbs.fence.lanes NODES 1 COMMAND $<TARGET_FILE:rdma_fence>
    ENV ${on_mock} FERRY_VERBS_RAILS=1 FERRY_VERBS_QPS=3 FERRY_DIRECT=0)
  if(CMAKE_BUILD_TYPE MATCHES "^(Release|RelWithDebInfo)$" AND NOT FERRY_SANITIZE)
    add_test(NAME net.mock_verbs.put_cost
      COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/put-cost" "${PROJECT_BINARY_DIR}")
    _ferry_test_properties(net.mock_verbs.put_cost "" slow "")
  endif()
endif()
