# Where the vendor's header is at hand, a wrong declaration in src/driver fails the build.
function(abi_check name header)
  find_path(FERRY_${name}_INCLUDE_DIR ${header} ${ARGN})
  if(NOT FERRY_${name}_INCLUDE_DIR)
    message(STATUS "${header} not found: leaving out the check against it")
    return()
  endif()
  string(TOLOWER ${name} file)
  add_library(gpu_abi_${file} OBJECT ${file}.c)
  target_include_directories(gpu_abi_${file} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_include_directories(gpu_abi_${file} SYSTEM PRIVATE "${FERRY_${name}_INCLUDE_DIR}")
endfunction()

if(FERRY_NVCC)
  get_filename_component(toolkit "${FERRY_NVCC}" DIRECTORY)
  abi_check(CUDA cudaTypedefs.h HINTS "${toolkit}/../include")
  abi_check(NVML nvml.h HINTS "${toolkit}/../include")
  add_test(NAME gpu.atomic_kernel_assembles
    COMMAND "${FERRY_NVCC}" -cubin -arch=sm_80 -o atomic.cubin
            "${PROJECT_SOURCE_DIR}/device/kernels/atomic.ptx")
endif()
abi_check(GDRCOPY gdrapi.h)
