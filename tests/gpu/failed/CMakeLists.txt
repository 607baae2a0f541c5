# Jobs that fail while kernels wait. The program starts its own PEs.
ferry_cuda_program(gpu_failed MOE PTX ARCHITECTURE 90 FLAGS -ldl
  SOURCES harness.cu kernels.cu moe.cu streams.cu ../../support/cases.c)
set(program "${CMAKE_CURRENT_BINARY_DIR}/gpu_failed")

# failed_test(NAME COMMAND WORD... [ENV A=B...] [LABELS L...])
function(failed_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "COMMAND;ENV;LABELS")
  add_test(NAME ${name} COMMAND ${ARG_COMMAND})
  _ferry_test_properties(${name} 300 "job;${ARG_LABELS}" "${ARG_ENV}")
endfunction()

failed_test(gpu.failed.mapped COMMAND ${program} mapped all LABELS memory)
failed_test(gpu.failed.proxied COMMAND ${program} proxied all ring_timeout ENV FERRY_CPU_SEED=1)

# The stand-in driver counts what finalize leaves. Its stream calls need the compiled kernel.
if(FERRY_WITH_NVCC)
  failed_test(gpu.failed.standin
    COMMAND "${FERRY_ON_STANDIN}" mapped ${program} mapped messages moe_prefill refused_launch)
  foreach(mode gpudirect gdrcopy staged)
    failed_test(gpu.failed.${mode} COMMAND "${FERRY_ON_STANDIN}" ${mode} ${program} proxied all
      ring_timeout ENV FERRY_CPU_SEED=2 LABELS slow)
  endforeach()
endif()

if(FERRY_WITH_RUNNER)
  failed_test(shipped.failed.sample
    COMMAND "${FERRY_ON_STANDIN}" gdrcopy ${program}_ptx proxied barriers mistake moe_decode)
  failed_test(shipped.failed.mapped COMMAND "${FERRY_ON_STANDIN}" mapped ${program}_ptx mapped all
    ENV FERRY_CHECK=1 LABELS slow)
  failed_test(shipped.failed.proxied COMMAND "${FERRY_ON_STANDIN}" gpudirect ${program}_ptx proxied
    all ring_timeout ENV FERRY_CHECK=1 LABELS slow)
endif()
