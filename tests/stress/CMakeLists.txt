# The actors inline every call three times over, which takes long to optimise, and nvcc minutes.
set(CMAKE_CXX_FLAGS_RELWITHDEBINFO -O1)
ferry_cuda_program(stress SOURCES main.cu host.cu kernels.cu together.cu INCLUDES .. CPU_ONLY)
set(program "${CMAKE_CURRENT_BINARY_DIR}/stress")

# stress(NAME NODES LABELS [ENV A=B...] [WRAPPER COMMAND...])
# For a long run, set FERRY_TEST_OPERATIONS and FERRY_TEST_SEED around `ctest -R ^stress`.
function(stress name nodes labels)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" "ENV;WRAPPER")
  ferry_job_test(stress.${name} NODES ${nodes} COMMAND ${ARG_WRAPPER} "${program}"
    PRINTS "^verified [1-9]" TIMEOUT 1800 LABELS ${labels}
    ENV FERRYRUN_LAUNCHER=none FERRY_TIMEOUT=120 ${ARG_ENV})
endfunction()

set(chaos "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,atomics)
stress(direct 3 "")
stress(tcp 2,1 "")
stress(chaos 1,1 "" ENV ${chaos} FERRY_CPU_SEED=1)
# A pinned heap is host memory, so kernels' puts are packed too.
set(packs "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,packs FERRY_GPU_HEAP=pinned)
stress(packs 1,1 "" ENV ${packs} FERRY_CPU_SEED=4)
stress(tiny_rings 3 slow
  ENV FERRY_DIRECT=0 FERRY_RING_SLOTS=256 FERRY_RINGS=2 FERRY_PROXIES=2 FERRY_CPU_SEED=2)
stress(pinned 2,1 slow ENV ${chaos} FERRY_GPU_HEAP=pinned FERRY_CPU_SEED=3)
foreach(mode gpudirect gdrcopy staged)
  stress(${mode} 2,1 slow WRAPPER "${FERRY_ON_STANDIN}" ${mode})
endforeach()
if(FERRY_WITH_OFI)
  stress(ofi 2,1 slow ENV FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo)
  foreach(fabric efa cxi)
    stress(mock_${fabric} 1,1 slow ENV FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FERRY_OFI_RAILS=3
      FERRY_TEST_FABRIC=${fabric},devices=3 "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_fabric>")
  endforeach()
endif()
if(FERRY_WITH_VERBS)
  # The mock's NICs reach only their own process.
  stress(mock_verbs 1 slow
    ENV FERRY_DIRECT=0 FERRY_TRANSPORT=verbs "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_verbs>")
endif()

ferry_job_test(stress.finds_a_fault NODES 1,1 COMMAND "${program}" careless
  FAILS_WITH "^mismatch: .*repeat with FERRY_TEST_SEED=7$"
  ENV FERRYRUN_LAUNCHER=none ${chaos} FERRY_TEST_SEED=7)

ferry_cuda_program(packed_order SOURCES packed_order.cu INCLUDES .. CPU_ONLY)
ferry_job_test(stress.packed_order NODES 1,1 COMMAND "${CMAKE_CURRENT_BINARY_DIR}/packed_order"
  ENV FERRYRUN_LAUNCHER=none ${packs})
