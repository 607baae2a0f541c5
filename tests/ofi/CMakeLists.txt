# The libfabric transport on a mock of EFA and Slingshot (mock/mock.h), and on libfabric 2.
if(NOT FERRY_WITH_OFI)
  return()
endif()

pkg_get_variable(fabric_folder libfabric libdir)
set(mock_folder "${CMAKE_CURRENT_BINARY_DIR}/lib")
add_library(mock_fabric SHARED mock/domain.c mock/endpoint.c mock/library.c mock/post.c mock/queue.c)
set_target_properties(mock_fabric PROPERTIES OUTPUT_NAME fabric SOVERSION 1
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${mock_folder}")
target_compile_definitions(mock_fabric PRIVATE
  _GNU_SOURCE "REAL_LIBFABRIC=\"${fabric_folder}/libfabric.so.1\"")
target_include_directories(mock_fabric PRIVATE "${PROJECT_SOURCE_DIR}/tests")
target_include_directories(mock_fabric SYSTEM PRIVATE ${OFI_INCLUDE_DIRS})
target_link_libraries(mock_fabric PRIVATE ${CMAKE_DL_LIBS})

ferry_test_program(ofi_start INTERNAL start.c machine.c ../support/cases.c)
ferry_test_program(ofi_links INTERNAL links.c machine.c ../net/conformance/harness.c
  ../support/cases.c)
ferry_test_program(ofi_gpu_heap INTERNAL gpu_heap.c machine.c)
ferry_test_program(ofi_order order.c machine.c)
target_compile_definitions(ofi_start PRIVATE WITH_HWLOC=$<BOOL:${FERRY_WITH_HWLOC}>)
target_link_options(ofi_start PRIVATE LINKER:--wrap=glob)
add_dependencies(ofi_gpu_heap standin_cuda standin_gdrcopy standin_nvml)
foreach(program ofi_start ofi_links ofi_gpu_heap ofi_order)
  target_link_options(${program} PRIVATE LINKER:--wrap=access)
  add_dependencies(${program} mock_fabric)
endforeach()

set(on_tcp FERRYRUN_LAUNCHER=none FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo)
set(conformance $<TARGET_FILE:net_conformance> all)

# mock_test(NAME NODES FABRIC COMMAND... [more arguments of ferry_job_test])
function(mock_test name nodes fabric)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "PRINTS" "ENV")
  ferry_job_test(net.ofi.${name} NODES ${nodes} COMMAND ${ARG_UNPARSED_ARGUMENTS}
    ENV ${on_tcp} "LD_LIBRARY_PATH=${mock_folder}" FERRY_TEST_FABRIC=${fabric} ${ARG_ENV}
    PRINTS "${ARG_PRINTS}")
endfunction()

mock_test(efa.start 1 efa $<TARGET_FILE:ofi_start> all)
mock_test(efa.links 1 efa,devices=4 $<TARGET_FILE:ofi_links> all)
mock_test(efa.shallow_queue 1 efa,max-queue=16384 $<TARGET_FILE:ofi_links> reports_fit*)
mock_test(efa.conformance 2 efa ${conformance}
  ENV SHMEM_DEBUG=1 PRINTS "active messages wait for writes at the target")
mock_test(efa.uneven_rails 3 efa,devices=4:3:1 ${conformance}
  ENV FERRY_OFI_RAILS=4 SHMEM_DEBUG=1 PRINTS "PE 1: .*on efa: efa.-rdm,efa.-rdm,efa.-rdm .efa,")
mock_test(cxi.conformance 2 cxi,any-endpoint,devices=4 ${conformance}
  ENV SHMEM_DEBUG=1 PRINTS "cxi.,cxi. .*active messages wait for writes at the source")
mock_test(cxi.start 1 cxi $<TARGET_FILE:ofi_start> a_slingshot*)
mock_test(cxi.promise 1 cxi,any-endpoint,devices=2,send-queue=16 $<TARGET_FILE:ofi_links>
  the_operation_that_fi_more*)

# Whole programs, with three rails. The mock's Slingshot ties memory to its endpoints here.
foreach(fabric efa cxi)
  mock_test(${fabric}.order 1,1 ${fabric},devices=3 $<TARGET_FILE:ofi_order> ENV FERRY_OFI_RAILS=3)
  mock_test(${fabric}.host 1,1 ${fabric},devices=3 $<TARGET_FILE:host_test> rma_* sync_* lock_*
    ENV FERRY_OFI_RAILS=3)
  mock_test(${fabric}.collectives 1,1 ${fabric},devices=3 $<TARGET_FILE:coll_general>
    general_model 5 18 ENV FERRY_OFI_RAILS=3)
endforeach()

# heap_test(NAME FABRIC EXPECTED_TEXT)
function(heap_test name fabric text)
  mock_test(${name} 1,1 ${fabric} "${FERRY_ON_STANDIN}" any $<TARGET_FILE:ofi_gpu_heap>
    ENV FERRY_OFI_RAILS=2 SHMEM_DEBUG=1 PRINTS "${text}")
endfunction()
set(falls_back "the GPU heap falls back to mode gdrcopy ")
heap_test(efa.gpu efa,devices=2,no-peermem "GPU heap on .*: mode gdrcopy-nic")
heap_test(efa.gpu_needs_cuda efa,devices=2,needs-cuda=1 "${falls_back}.*only by calling CUDA")
heap_test(efa.gpu_blocked efa,devices=2,blocked=1 "${falls_back}.*cannot transfer it")
heap_test(efa.gpu_no_rdma efa,devices=2,no-rdma "${falls_back}.*cannot transfer it")
heap_test(cxi.gpu cxi,devices=2,version=1.22 "GPU heap on .*: mode gpudirect")
heap_test(cxi.gpu_needs_cuda cxi,devices=2,needs-cuda "${falls_back}.*only by calling CUDA")

# The same binaries, whatever headers they were built with. A rig has to wrap the whole job to
# report a skip.
function(libfabric_2_test name fabric text)
  set(below)
  if(fabric)
    set(below --below "${mock_folder}")
  endif()
  add_test(NAME net.ofi.libfabric_2.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/on-libfabric-2"
    ${below} "${PROJECT_SOURCE_DIR}/tests/support/run-job" --ferryrun "${FERRY_BIN_DIR}/ferryrun"
    --nodes 2 --prints "${text}" -- ${conformance})
  _ferry_test_properties(net.ofi.libfabric_2.${name} "" job
    "${on_tcp};SHMEM_DEBUG=1;FERRY_TEST_FABRIC=${fabric}")
endfunction()
libfabric_2_test(tcp "" "on tcp: lo .*libfabric API 2\\.[0-9]")
libfabric_2_test(efa efa,devices=4 "on efa: efa.-rdm,efa.-rdm ")
libfabric_2_test(cxi cxi,any-endpoint,devices=4 "on cxi: cxi.,cxi. ")
