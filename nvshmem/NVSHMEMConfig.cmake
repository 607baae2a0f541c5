# Ferry, for projects that call find_package(NVSHMEM).
get_filename_component(_ferry_home "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
set(NVSHMEM_INCLUDE_DIR "${_ferry_home}/include")
set(NVSHMEM_LIB_DIR "${_ferry_home}/lib")
unset(_ferry_home)

if(TARGET nvshmem::nvshmem_host)
  return()
endif()
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit)

add_library(nvshmem::nvshmem_host SHARED IMPORTED)
set_target_properties(nvshmem::nvshmem_host PROPERTIES
  IMPORTED_LOCATION "${NVSHMEM_LIB_DIR}/libferry.so.1"
  INTERFACE_INCLUDE_DIRECTORIES "${NVSHMEM_INCLUDE_DIR};${CUDAToolkit_INCLUDE_DIRS}")
if(CMAKE_CUDA_COMPILER_LOADED)
  target_compile_features(nvshmem::nvshmem_host INTERFACE cuda_std_17)
endif()

add_library(nvshmem::nvshmem_device INTERFACE IMPORTED)
add_library(nvshmem::nvshmem INTERFACE IMPORTED)
set_target_properties(nvshmem::nvshmem_device nvshmem::nvshmem PROPERTIES
  INTERFACE_LINK_LIBRARIES nvshmem::nvshmem_host)
