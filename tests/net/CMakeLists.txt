add_library(net_wrapper OBJECT wrapper/install.c wrapper/links.c wrapper/memory.c)
set_target_properties(net_wrapper PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(net_wrapper PRIVATE ferry_objects)

# libferry with the wrapper in it. A program takes it up when this folder is on LD_LIBRARY_PATH, and
# FERRY_TEST_NET turns the wrapper on: see wrapper/wrapper.h.
set(FERRY_TEST_NET_DIR "${CMAKE_CURRENT_BINARY_DIR}/lib" CACHE INTERNAL "")
add_library(ferry_test_net SHARED)
target_link_libraries(ferry_test_net PRIVATE ferry_objects net_wrapper)
get_target_property(link_options ferry LINK_OPTIONS)
get_target_property(abi ferry SOVERSION)
set_target_properties(ferry_test_net PROPERTIES
  OUTPUT_NAME ferry SOVERSION ${abi} LINK_OPTIONS "${link_options}"
  LIBRARY_OUTPUT_DIRECTORY "${FERRY_TEST_NET_DIR}")

ferry_test_program(net_conformance INTERNAL
  conformance/active_messages.c conformance/harness.c conformance/links.c
  conformance/main.c conformance/memory.c conformance/node_links.c conformance/order.c
  conformance/system_calls.c ../support/cases.c)
target_link_libraries(net_conformance PRIVATE net_wrapper)
target_link_options(net_conformance PRIVATE LINKER:--wrap=epoll_wait,--wrap=sendto)

# These take the transport from the environment, and tests/cluster runs them again on Soft-RoCE.
ferry_job_test(net.conformance.alone NODES 1 COMMAND $<TARGET_FILE:net_conformance> all)
ferry_job_test(net.conformance.pair NODES 2 COMMAND $<TARGET_FILE:net_conformance> all)
ferry_job_test(net.conformance.ring NODES 3 COMMAND $<TARGET_FILE:net_conformance> all)
ferry_job_test(net.conformance.chaos NODES 3 COMMAND $<TARGET_FILE:net_conformance> all
  ENV FERRY_TEST_NET=chaos,atomics)
ferry_job_test(net.conformance.invalid NODES 2
  COMMAND $<TARGET_FILE:net_conformance> am_found_invalid
  FAILS_WITH "PE 1: .*PE 0")
ferry_job_test(net.conformance.range NODES 2
  COMMAND $<TARGET_FILE:net_conformance> write_out_of_range
  FAILS_WITH "PE [01]: .*PE [01]")

# node_link_test(NAME PES CASE [more arguments of ferry_job_test, starting with variables])
function(node_link_test name pes case)
  ferry_job_test(net.node.${name} NODES ${pes} COMMAND $<TARGET_FILE:net_conformance> ${case}
    ENV FERRY_TEST_NODE_LINKS=1 ${ARGN})
endfunction()
node_link_test(pair 2 all)
node_link_test(chaos 3 all FERRY_TEST_NET=chaos,atomics)
node_link_test(system_calls 2 node_polling_needs_no_system_calls)
node_link_test(invalid 2 am_found_invalid FAILS_WITH "PE 1: PE 0 sent an invalid request")
foreach(field message reply)
  node_link_test(${field} 2 node_queue_damaged=${field} FAILS_WITH "PE 0 sent an invalid request")
endforeach()
foreach(field sender number)
  node_link_test(${field} 2 node_queue_damaged=${field} FAILS_WITH "announced an invalid queue")
endforeach()

if(FERRY_WITH_OFI)
  node_link_test(ofi 2 all FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo)
  ferry_job_test(net.ofi_tcp NODES 3 COMMAND $<TARGET_FILE:net_conformance> all
    ENV FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo PRINTS "ofi: everything_starts_again")
endif()

ferry_test_program(net_tcp_link INTERNAL tcp_link.c ../support/cases.c)
target_link_options(net_tcp_link PRIVATE -Wl,--wrap=send,--wrap=sendmsg,--wrap=recv,--wrap=recvmsg)
add_test(NAME net.tcp_link COMMAND net_tcp_link all)
_ferry_test_properties(net.tcp_link "" "" "")

ferry_test_program(net_openings INTERNAL openings.c conformance/harness.c)
ferry_job_test(net.openings NODES 1 COMMAND $<TARGET_FILE:net_openings> ENV FERRY_TRANSPORT=tcp)

ferry_test_program(net_unauthenticated unauthenticated.c)
ferry_job_test(net.unauthenticated NODES 1,1 COMMAND $<TARGET_FILE:net_unauthenticated>)

# The rest of Ferry on the wrapper. tests/coll and tests/device have such jobs of their own.
set(chaos "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,atomics)
ferry_job_test(net.chaos.is_taken_up NODES 1 COMMAND $<TARGET_FILE:cluster_all_to_all>
  ENV ${chaos} SHMEM_DEBUG=1 PRINTS "test transport: chaos,atomics, seed")

function(rerun name labels tests)
  add_test(NAME net.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/rerun" "${PROJECT_BINARY_DIR}" "${tests}")
  _ferry_test_properties(net.${name} 900 "${labels}" "${ARGN}")
endfunction()

rerun(chaos.order "" "^host\\.(rma|sync)\\.nodes$" ${chaos})
set(packs "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,packs)
rerun(packs.order "" "^host\\.(rma|sync)\\.nodes$" ${packs})
rerun(packs.coll slow "^(coll\\.model\\.[0-9]_|msg\\.exchange\\.)" ${packs} FERRY_TEST_SEED=4)
rerun(chaos.host slow "^host\\.[a-z]+\\.(nodes|indirect)$" ${chaos} FERRY_TEST_SEED=2)
rerun(chaos.coll slow "^coll\\.(model|arithmetic|teams|kernel_barriers)\\.([0-9]_|indirect)"
  ${chaos} FERRY_TEST_SEED=3)
