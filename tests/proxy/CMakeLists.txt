ferry_test_program(proxy_engine engine.c ../support/cases.c)

# engine_test(NAME CASE NODES [more arguments of ferry_job_test])
function(engine_test name case nodes)
  ferry_job_test(proxy.${name} NODES ${nodes} COMMAND $<TARGET_FILE:proxy_engine> ${case} ${ARGN})
endfunction()

foreach(case burst flood runs quiet_under_traffic)
  engine_test(${case} ${case} 1,1 LABELS threads)
  engine_test(${case}.self ${case} 1 ENV FERRY_DIRECT=0)
  engine_test(${case}.two_proxies ${case} 2,1 ENV FERRY_PROXIES=2)
endforeach()
engine_test(late_acknowledgement late_acknowledgement 1,1)
engine_test(takes_over_after_long_polling takes_over_after_long_polling 1,1)
engine_test(no_finalize no_finalize 2,1,1)

engine_test(full_heap full_heap 2,1 ENV SHMEM_SYMMETRIC_SIZE=1M
  PRINTS "^ferry: PE 0: shmem_malloc: the host heap has no room .* raise SHMEM_SYMMETRIC_SIZE")
engine_test(larger_than_memory larger_than_memory 2,1 PRINTS "raise SHMEM_SYMMETRIC_SIZE")
engine_test(sizes_differ sizes_differ 2,1
  FAILS_WITH "shmem_malloc: this PE allocates [0-9]+ bytes .* but PE [01] allocates")
engine_test(one_finalizes_early one_finalizes_early 2,1
  FAILS_WITH "PE 0: shmem_finalize: this PE is finishing, but PE 2 is in a barrier")
engine_test(double_free double_free 2 FAILS_WITH "shmem_free: .* is not a block of the host heap")
engine_test(timeout wait_in_vain 1 ENV FERRY_TIMEOUT=0.2
  FAILS_WITH "shmem_long_wait_until: waited .* FERRY_TIMEOUT ends the job")

ferry_test_program(proxy_node_links node_links.c ../support/cases.c INTERNAL)
set(every_case COMMAND $<TARGET_FILE:proxy_node_links> all)
ferry_job_test(proxy.node_links NODES 2 LABELS threads ${every_case})
ferry_job_test(proxy.node_links.two_proxies NODES 5 ENV FERRY_PROXIES=2 ${every_case})
ferry_job_test(proxy.node_links.stats NODES 2 ENV FERRY_STATS=1
  PRINTS "stats: host, node links +2000 +0 +0 +16000"
  COMMAND $<TARGET_FILE:proxy_node_links> neither_side_has_to_poll)
if(FERRY_WITH_OFI)
  ferry_job_test(proxy.node_links.ofi NODES 3 ENV FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo
    ${every_case})
  ferry_test_program(proxy_packing packing.c ../support/cases.c INTERNAL)
  target_link_options(proxy_packing PRIVATE LINKER:--wrap=rdma_batch_done)
  ferry_job_test(proxy.packing NODES 1,1 COMMAND $<TARGET_FILE:proxy_packing> all
    ENV FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo)
endif()

ferry_test_program(proxy_node_copies node_copies.c ../support/cases.c INTERNAL)
target_link_options(proxy_node_copies PRIVATE
  LINKER:--wrap=process_vm_readv,--wrap=process_vm_writev,--wrap=uname)
foreach(case allowed refused another_process number_reused old_kernel filtered)
  ferry_job_test(proxy.node_copies.${case} NODES 2 COMMAND $<TARGET_FILE:proxy_node_copies> ${case})
endforeach()

# When proxies poll, and what wakes them. tests/coll has the signals of barriers.

ferry_test_program(proxy_free_core free_core.c sleeps.c ../support/cases.c ../support/main.c INTERNAL)
target_link_options(proxy_free_core PRIVATE LINKER:--wrap=clock_gettime,--wrap=engine_start)
function(free_core_test case nodes poll_time)
  ferry_job_test(proxy.free_core.${case} NODES ${nodes} LABELS threads TIMEOUT 120
    ENV FERRY_PROXY_POLL_TIME=${poll_time} COMMAND $<TARGET_FILE:proxy_free_core> ${case})
endfunction()
free_core_test(never_sleeps 1,1 1h)
free_core_test(rests 1 20ms)
free_core_test(gives_way 1 1h)

ferry_test_program(proxy_doorbell doorbell.c sleeps.c INTERNAL)
target_link_options(proxy_doorbell PRIVATE LINKER:--wrap=syscall)
ferry_job_test(proxy.doorbell NODES 1 TIMEOUT 120 COMMAND $<TARGET_FILE:proxy_doorbell>)

ferry_cuda_program(proxy_launches MOE CPU_ONLY INCLUDES .. SOURCES launches.cu sleeps.c)
add_dependencies(proxy_launches ferry_cpu_kernels)
ferry_job_test(proxy.launches NODES 1 ENV FERRY_PROXY_POLL_TIME=0 TIMEOUT 120
  COMMAND "${CMAKE_CURRENT_BINARY_DIR}/proxy_launches")
