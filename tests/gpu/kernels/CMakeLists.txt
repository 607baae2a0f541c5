# The executor's kernels on the stand-in's memory, in every mode.
set(no_launcher FERRYRUN_LAUNCHER=none)

# suite_in_mode(NAME NODES MACHINE [the options of ferry_device_suite])
function(suite_in_mode name nodes machine)
  cmake_parse_arguments(PARSE_ARGV 3 ARG "" "" "ENV")
  ferry_device_suite(gpu.kernels.${name} NODES ${nodes} SCALE 16 ENV ${no_launcher} ${ARG_ENV}
    ${ARG_UNPARSED_ARGUMENTS} WRAPPER "${FERRY_ON_STANDIN}" ${machine})
endfunction()

suite_in_mode(mapped 3 mapped)
suite_in_mode(hidden 3 mapped,hidden LABELS slow)
suite_in_mode(gpudirect 2,1 gpudirect)
foreach(mode gdrcopy-nic gdrcopy pinned staged)
  suite_in_mode(${mode} 2,1 ${mode} LABELS slow)
endforeach()
foreach(mode gpudirect gdrcopy)
  suite_in_mode(${mode}.indirect 2 ${mode},chaos LABELS slow
    ENV FERRY_DIRECT=0 FERRY_PROXIES=2 FERRY_CPU_SEED=1)
endforeach()

ferry_cuda_program(gpu_guard SOURCES guard.cu FLAGS -ldl CPU_ONLY)
ferry_job_test(gpu.kernels.guard NODES 1 ENV ${no_launcher}
  COMMAND "${FERRY_ON_STANDIN}" mapped "${CMAKE_CURRENT_BINARY_DIR}/gpu_guard")

# Device state in several files.
ferry_cuda_program(gpu_linked SOURCES linked.cu SHARED PTX)
ferry_cuda_program(gpu_opened SOURCES opened.cu SHARED PTX)
ferry_cuda_program(gpu_files SOURCES files.cu second.cu LIBRARIES gpu_linked FLAGS -ldl PTX)
set(files "${CMAKE_CURRENT_BINARY_DIR}/gpu_files" "${CMAKE_CURRENT_BINARY_DIR}/gpu_opened.so")
ferry_job_test(gpu.files.executor NODES 2,1 ENV ${no_launcher} COMMAND ${files})
ferry_job_test(gpu.files.standin NODES 2,1 ENV ${no_launcher}
  COMMAND "${FERRY_ON_STANDIN}" gdrcopy ${files})

# GPUs that are hidden from one another, and memory from cuMemCreate.
if(NOT FERRY_NVCC)
  return()
endif()
ferry_cuda_program(gpu_sharing PTX_ONLY SOURCES sharing.cu ../../support/cases.c FLAGS -ldl)
if(NOT FERRY_WITH_RUNNER)
  return()
endif()
add_dependencies(gpu_sharing_ptx standin_cuda ferry_test_net)

function(sharing_test name nodes machine)
  ferry_job_test(gpu.sharing.${name} NODES ${nodes} ENV ${no_launcher} FERRY_CHECK=1
    COMMAND "${FERRY_ON_STANDIN}" ${machine} "${CMAKE_CURRENT_BINARY_DIR}/gpu_sharing_ptx" ${ARGN})
endfunction()
sharing_test(mapped 3 mapped all)
sharing_test(hidden 3 mapped,hidden hidden all)
sharing_test(gpudirect 2 gpudirect,chaos,hidden hidden all)
sharing_test(fallback 2 any unexportable_memory)
sharing_test(overlap 2 gpudirect,chaos overlapping_buffers)
sharing_test(no_dmabuf 1,1 gpudirect,no-dmabuf,chaos unexportable_memory)
sharing_test(staged 2 staged all unexportable_memory)
