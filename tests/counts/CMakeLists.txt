# What each kind of work costs in launches, commands, fences and loads, on the PTX runner.
# docs/performance.md has the figures, which `ctest -R ^counts -V` prints.
if(NOT FERRY_WITH_RUNNER)
  return()
endif()

# counts_program(PART [OPTION...]): builds PART.cu as counts_PART_ptx. The options are those of
# ferry_cuda_program.
function(counts_program part)
  ferry_cuda_program(counts_${part} PTX_ONLY NO_GPU ${ARGN} ARCHITECTURE 90
    SOURCES ${part}.cu main.cpp traffic.c ../support/cases.c
    INCLUDES .. "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/executor")
  add_dependencies(counts_${part}_ptx ferryrun standin_cuda standin_gdrcopy ferry_test_net)
endfunction()

# counts_test(PART NAME NODES MODE CASES CASE... [ENV A=B...] [LABELS L...] ...): the test
# counts.PART.NAME. MODE is as for on-standin, and the other options as for ferry_job_test.
function(counts_test part name nodes mode)
  cmake_parse_arguments(PARSE_ARGV 4 ARG "" "" "CASES;ENV;LABELS;PRINTS;TIMEOUT")
  ferry_job_test(counts.${part}.${name} NODES ${nodes} LABELS ${ARG_LABELS} TIMEOUT ${ARG_TIMEOUT}
    PRINTS "${ARG_PRINTS}" ENV FERRYRUN_LAUNCHER=none FERRY_STATS=1 ${ARG_ENV}
    COMMAND "${FERRY_ON_STANDIN}" ${mode} "${CMAKE_CURRENT_BINARY_DIR}/counts_${part}_ptx"
            ${ARG_CASES})
endfunction()

counts_program(runner)
counts_test(runner report 2 mapped CASES straight PRINTS
  "^ferry: PE 1: kernel straight: launches 3, instructions 60, fences 6 block 12 GPU 18 system, host reads 0, bytes written 0 to host 0 to peers, load rounds 0, most blocks 1, most bytes in flight 0$")
counts_test(runner mapped 2 mapped CASES bytes loads)
counts_test(runner nodes 1,1 gpudirect CASES commands)

counts_program(rma)
counts_test(rma mapped 2 mapped CASES mapped copies stale_extent)
counts_test(rma unlisted_peers 18 mapped CASES unlisted_peers LABELS slow)
counts_test(rma proxied 1,1 gpudirect CASES proxied)
counts_test(rma signals 2,1 gpudirect CASES signals)
counts_program(rma_global)
counts_test(rma_global mapped 2 mapped CASES mapped)

counts_program(signals)
counts_test(signals reordered 1,1 gpudirect,chaos CASES in_flight fenced long_series quiet
  fetches_only_read)

counts_program(streams)
counts_test(streams launches 2 mapped,wide CASES collectives fixed_cost)
counts_test(streams width 2 mapped,wide CASES width messages message_group)
counts_test(streams alone 1 mapped,wide CASES team_of_one)
counts_test(streams shared_gpu 2 mapped,wide,mps,same-gpu CASES collectives
  ENV CUDA_DEVICE_MAX_CONNECTIONS=16)
counts_test(streams nodes 1,1 gdrcopy,wide CASES messages_between_nodes)

counts_program(barrier)
counts_test(barrier mapped 3 mapped CASES mapped teams collectives)
counts_test(barrier alone 1 mapped CASES mapped collectives loads)
counts_test(barrier gpudirect 3 gpudirect CASES mapped teams collectives)
counts_test(barrier flush 3 gpudirect CASES flush PRINTS "^ferry: stats: 1 +48 +32 +32$")
counts_test(barrier read_backs 2,1 gpudirect,owner-order CASES read_backs)
counts_test(barrier no_read_backs 2,1 gpudirect,all-order CASES no_read_backs)
counts_test(barrier chain 4 gpudirect,chain CASES chain mapped)
counts_test(barrier nodes 3,2,1:cyclic gpudirect CASES nodes mapped block_info)

counts_program(moe MOE SOURCES ../moe/model.cu ../moe/trial.cu)
counts_test(moe one_pe 1 mapped,wide CASES halves=7168)
counts_test(moe nodes 2,1 gpudirect CASES launches=16 staging=64)
counts_test(moe 32_pes 8,8,8,8 gpudirect TIMEOUT 300 CASES most_commands=16)
counts_test(moe 32_pes.wide 8,8,8,8 gpudirect,wide LABELS slow TIMEOUT 900 ENV FERRY_CPU_BLOCKS=4
  CASES commands=16 zero_copy_commands=16)

counts_program(sharing)
counts_test(sharing hidden 3 any,hidden CASES heap virtual_memory)
counts_test(sharing virtual_memory 2 any CASES virtual_memory)

counts_program(reduce)
counts_test(reduce mapped 4 mapped CASES loop loop_with_stores small)
counts_test(reduce stream 2 mapped,wide CASES large_on_stream)
counts_test(reduce gpudirect 1,1,1,1 gpudirect CASES gpudirect)
counts_test(reduce relayed 1,1,1,1 gdrcopy CASES relayed)

counts_program(strided)
counts_test(strided mapped 2 mapped CASES mapped)
foreach(mode gdrcopy-nic gdrcopy pinned staged)
  counts_test(strided ${mode} 1,1 ${mode} CASES puts gets all_to_all)
endforeach()
counts_test(strided gpudirect 1,1 gpudirect CASES nic_puts gets)
