# The kernel behind the stream calls, built once for GPUs and once for the executor.
set(source "${CMAKE_CURRENT_SOURCE_DIR}/steps.cu")
file(GLOB headers CONFIGURE_DEPENDS *.h *.cuh ../*.cuh ../arch/*.cuh ../../include/shmem[g.]*
     ../../include/ferry/*.h)

# ferry_embed_fatbin(TARGET SYMBOL [FILE]): a static library in which SYMBOL points at the file's
# bytes. The file's rule must be of the same folder.
function(ferry_embed_fatbin target symbol)
  set(source "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fatbin.c")
  add_library(${target} STATIC "${source}")
  set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden)
  target_compile_definitions(${target} PRIVATE FERRY_FATBIN_SYMBOL=${symbol})
  if(ARGN)
    target_sources(${target} PRIVATE "${ARGN}")
    target_compile_definitions(${target} PRIVATE FERRY_FATBIN="${ARGN}")
    set_source_files_properties("${source}" PROPERTIES OBJECT_DEPENDS "${ARGN}")
  endif()
endfunction()

# For GPUs it is a fatbin inside libferry.
set(fatbin)
if(FERRY_WITH_NVCC)
  # The oldest PTX serves every GPU. Machine code for the usual ones spares the driver compiling it.
  execute_process(COMMAND "${FERRY_NVCC}" --list-gpu-arch OUTPUT_VARIABLE known)
  string(REGEX MATCH "compute_[7-9][0-9]" oldest "${known}")
  set(gencodes -gencode arch=${oldest},code=${oldest})
  # From sm_80 on reductions have packed instructions, so those GPUs get a PTX of their own.
  if(oldest MATCHES compute_7)
    list(APPEND gencodes -gencode arch=compute_80,code=compute_80)
  endif()
  if(NOT FERRY_SANITIZE)
    string(REGEX MATCHALL "sm_[0-9]+" codes "${FERRY_CUDA_GENCODES}")
    foreach(code IN LISTS codes)
      set(ptx ${oldest})
      if(NOT code MATCHES "^sm_[78].$")
        set(ptx compute_90) # adds packed 16-bit integers
      elseif(oldest MATCHES compute_7 AND code MATCHES "^sm_8")
        set(ptx compute_80)
      endif()
      list(APPEND gencodes -gencode arch=${ptx},code=${code})
    endforeach()
  endif()
  set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/steps.fatbin")
  # With FERRY_WERROR, a spill fails the build.
  add_custom_command(OUTPUT "${fatbin}"
    COMMAND "${FERRY_NVCC}" -std=c++17 -fatbin --threads=0 ${gencodes} -Xptxas --warn-on-spills
            "$<$<BOOL:${FERRY_WERROR}>:-Werror=all-warnings>" "-I${FERRY_INCLUDE_DIR}" "${source}"
            -o "${fatbin}"
    DEPENDS "${source}" ${headers} COMMENT "Compiling the stream calls' kernel for GPUs"
    COMMAND_EXPAND_LISTS VERBATIM)
endif()
ferry_embed_fatbin(ferry_fatbin steps_fatbin ${fatbin})
target_link_libraries(ferry_objects INTERFACE ferry_fatbin)

# For the executor it is a library of its own, so that libferry needs neither C++ nor the executor.
# Its few bytes of `__shared__` are static TLS, because up to GCC 13 LeakSanitizer can crash on
# dynamic TLS.
string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
string(JOIN " " launcher ${CMAKE_CXX_COMPILER_LAUNCHER})
file(GLOB executor_headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/executor/cpu/include/*.h")
add_custom_command(OUTPUT steps.o
  COMMAND "${CMAKE_COMMAND}" -E env "FERRYCC_LAUNCHER=${launcher}" "${FERRY_BIN_DIR}/ferrycc" --cpu
          ${flags} ${FERRY_WARNINGS} -fPIC -fvisibility=hidden -ftls-model=initial-exec
          ${FERRY_KERNEL_ASSERTIONS} -c "${source}" -o steps.o
  DEPENDS "${source}" ${headers} ${executor_headers} "${FERRY_BIN_DIR}/ferrycc" ferrycc-rewrite
  COMMENT "Compiling the stream calls' kernel for the executor" VERBATIM)
add_library(ferry_cpu_kernels MODULE steps.o)
target_link_libraries(ferry_cpu_kernels PRIVATE ferry ferry_cpu)
set_target_properties(ferry_cpu_kernels PROPERTIES LINKER_LANGUAGE CXX PREFIX ""
  OUTPUT_NAME cpu-kernels LIBRARY_OUTPUT_DIRECTORY "${FERRY_LIB_DIR}/ferry"
  INSTALL_RPATH "$ORIGIN/..")
install(TARGETS ferry_cpu_kernels LIBRARY DESTINATION lib/ferry)
