add_subdirectory(standin)
add_subdirectory(abi)
add_subdirectory(failed)
add_subdirectory(host)
add_subdirectory(kernels)
add_subdirectory(streams)

add_test(NAME gpu.check COMMAND "${PROJECT_SOURCE_DIR}/scripts/gpu-check" --cpu --built
  --build "${PROJECT_BINARY_DIR}")
_ferry_test_properties(gpu.check 900 slow "")
