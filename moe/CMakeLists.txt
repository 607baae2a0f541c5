# The library of ferry_moe.h, once for each back end.
# Of libferry's insides it uses only what that exports as ferry_private_*.
add_library(ferry_moe_host OBJECT arguments.c error.c exchange.c members.c moe.c shape.c status.c)
target_link_libraries(ferry_moe_host PRIVATE ferry)
target_include_directories(ferry_moe_host PRIVATE "${PROJECT_SOURCE_DIR}/src")

# Builds TARGET, which other projects link as Ferry::NAME, with the given sources for its back end.
function(moe_library target name)
  add_library(${target} SHARED $<TARGET_OBJECTS:ferry_moe_host> ${ARGN})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/libferry_moe.map")
  target_link_libraries(${target} PUBLIC ferry PRIVATE Threads::Threads)
  # It is never unloaded, as libferry's threads call into it for as long as a ferry_moe_t exists.
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-Bsymbolic
                      LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
  ferry_public_library(${target} ${name})
endfunction()

# GCC ignores `#pragma unroll`, and would leave the loops over a pack's elements as they are.
# Before version 12 it vectorises nothing at -O2.
set(loop_flags)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(loop_flags -fpeel-loops -ftree-vectorize)
endif()
moe_library(ferry_moe_cpu moe_cpu)
ferry_cuda_source(ferry_moe_cpu backend.cu --cpu ${loop_flags})
set(FERRY_MOE_LOOP_FLAGS ${loop_flags} PARENT_SCOPE) # for programs that include the loops
target_link_libraries(ferry_moe_cpu PRIVATE ferry_cpu)

if(FERRY_NVCC AND NOT FERRY_SANITIZE)
  moe_library(ferry_moe moe driver.c)
  target_include_directories(ferry_moe PRIVATE "${PROJECT_SOURCE_DIR}/src")
  # It is for sm_80 and later. The PTX serves GPUs that come after sm_100, and the PTX runner.
  string(REGEX REPLACE "-gencode;arch=compute_7[^;]*;" "" flags "${FERRY_CUDA_GENCODES}")
  string(REGEX MATCH "compute_[0-9]+" ptx "${flags}")
  if(flags MATCHES compute_90)
    set(ptx compute_90)
    string(REGEX REPLACE "compute_1[1-9]." ${ptx} flags "${flags}")
  endif()
  if(ptx)
    list(APPEND flags -gencode arch=${ptx},code=${ptx})
  endif()
  # With FERRY_WERROR, a spill or any other use of local memory fails the build.
  ferry_cuda_fatbin(ferry_moe moe_fatbin fatbin.cu ${flags}
                    -Xptxas --warn-on-spills,--warn-on-local-memory-usage)
endif()
