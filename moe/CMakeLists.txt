# The library of ferry_moe.h, once for each back end. It sees only Ferry's public headers.
add_library(ferry_moe_host OBJECT arguments.c error.c exchange.c members.c moe.c shape.c status.c)
target_link_libraries(ferry_moe_host PRIVATE ferry)

# Builds TARGET, which other projects link as Ferry::NAME, with the given flags for its kernels.
function(moe_library target name)
  add_library(${target} SHARED $<TARGET_OBJECTS:ferry_moe_host>)
  ferry_cuda_source(${target} backend.cu ${ARGN})
  set(exports "${CMAKE_CURRENT_SOURCE_DIR}/libferry_moe.map")
  target_link_libraries(${target} PUBLIC ferry PRIVATE Threads::Threads)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${exports}" LINKER:-Bsymbolic)
  set_target_properties(${target} PROPERTIES LINK_DEPENDS "${exports}")
  ferry_public_library(${target} ${name})
endfunction()

# GCC ignores `#pragma unroll`, and would leave the loops over a pack's elements as they are.
set(unrolling)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(unrolling -fpeel-loops)
endif()
moe_library(ferry_moe_cpu moe_cpu --cpu ${unrolling})
target_link_libraries(ferry_moe_cpu PRIVATE ferry_cpu)

if(FERRY_NVCC AND NOT FERRY_SANITIZE)
  get_filename_component(toolkit "${FERRY_NVCC}" REALPATH)
  get_filename_component(toolkit "${toolkit}/../.." ABSOLUTE)
  find_library(FERRY_CUDART cudart_static HINTS "${toolkit}" PATH_SUFFIXES lib64 lib REQUIRED)
  # The PTX serves GPUs that come later.
  set(flags ${FERRY_CUDA_GENCODES})
  if(flags MATCHES compute_90)
    list(APPEND flags -gencode arch=compute_90,code=compute_90)
  endif()
  # With FERRY_WERROR, a spill or any other use of local memory fails the build.
  moe_library(ferry_moe moe ${flags} -Xptxas --warn-on-spills,--warn-on-local-memory-usage)
  target_link_libraries(ferry_moe PRIVATE "${FERRY_CUDART}" ${CMAKE_DL_LIBS} rt)
endif()
