# The reduction loops are vectorised by `omp simd`, which needs no OpenMP library. Fused
# multiply-adds would make results depend on the processor. Clang warns of each loop that it cannot
# vectorise, such as long double's.
set(options -fopenmp-simd -fno-trapping-math -ffp-contract=off)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND options -Wno-pass-failed)
endif()
set_source_files_properties(combine.c TARGET_DIRECTORY ferry_objects
  PROPERTIES COMPILE_OPTIONS "${options}")
