add_subdirectory(standin)
add_subdirectory(abi)
add_subdirectory(host)
add_subdirectory(kernels)
