ferry_cuda_program(gpu_any_memory PTX
  SOURCES cases.c mistakes.c model.c trial.c ../main.c ../../../support/cases.c
  INCLUDES "${PROJECT_SOURCE_DIR}/tests")
add_dependencies(gpu_any_memory ferry_cpu_kernels)
set(program "${CMAKE_CURRENT_BINARY_DIR}/gpu_any_memory")

function(any_memory name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "ENV")
  ferry_job_test(gpu.any_memory.${name} ENV FERRYRUN_LAUNCHER=none ${ARG_ENV}
    ${ARG_UNPARSED_ARGUMENTS})
endfunction()

# With this, most calls take several pieces.
set(small FERRY_STREAM_STAGING=256K)

any_memory(direct NODES 5 COMMAND "${program}" all)
any_memory(direct.shuffled NODES 3 COMMAND "${program}" all ENV ${small} FERRY_CPU_SEED=1)
any_memory(nodes NODES 2,1 COMMAND "${program}" all ENV ${small})
any_memory(proxy NODES 2 COMMAND "${program}" all ENV ${small} FERRY_DIRECT=0 FERRY_CPU_SEED=2)
any_memory(alone NODES 1 COMMAND "${program}" all)
any_memory(reserve NODES 2 COMMAND "${program}" reserve)
any_memory(chosen_start NODES 2 COMMAND "${program}" chosen_start)
any_memory(many_teams NODES 2 COMMAND "${program}" many_teams=4000 LABELS slow)
any_memory(reordered NODES 2,2 COMMAND "${program}" all LABELS slow
  ENV ${small} "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,atomics FERRY_CPU_SEED=3)

foreach(name count operator barrier)
  any_memory(mistake.${name} NODES 2 COMMAND "${program}" mistake_${name} TIMEOUT 60
    FAILS_WITH "shmemx_collective_on_stream: PE . disagrees with this one")
endforeach()
any_memory(mistake.block NODES 1,1 COMMAND "${program}" mistake_block TIMEOUT 60
  FAILS_WITH "PE 0: shmemx_collective_on_stream: PE 1 disagrees with this one, which has 3 bytes")
foreach(name disagreement_returns timeout_returns)
  any_memory(${name} NODES 2,1 COMMAND "${program}" ${name} TIMEOUT 60 ENV FERRY_CPU_SEED=4)
endforeach()

if(NOT FERRY_WITH_RUNNER)
  return()
endif()

function(shipped name nodes machine)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" "CASES;ENV")
  ferry_job_test(shipped.${name}.any_memory NODES ${nodes} ${ARG_UNPARSED_ARGUMENTS}
    ENV FERRYRUN_LAUNCHER=none ${small} ${ARG_ENV}
    COMMAND "${FERRY_ON_STANDIN}" ${machine} "${program}_ptx" ${ARG_CASES})
endfunction()

shipped(mapped 3 mapped CASES kinds=2 graph overlap arithmetic)
shipped(gpudirect 2,1 gpudirect CASES kinds=2 graph overlap)
foreach(name disagreement_returns timeout_returns)
  shipped(${name} 3 mapped CASES ${name} TIMEOUT 60)
endforeach()
shipped(chosen_start 2,1 gpudirect CASES chosen_start ENV FERRY_STREAM_STAGING=0)
set(seed 0)
foreach(mode mapped gpudirect gdrcopy-nic gdrcopy pinned staged)
  math(EXPR seed "${seed} + 1")
  set(nodes 2,1)
  if(mode STREQUAL mapped)
    set(nodes 3)
  endif()
  shipped(${mode}.weak ${nodes} ${mode} CASES all LABELS slow TIMEOUT 900
    ENV FERRY_CHECK=1 FERRY_CPU_SEED=${seed})
endforeach()
