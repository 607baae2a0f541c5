# The PTX runner: the library that `ferrycc --ptx` links in place of CUDA's runtime and driver.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ferry_ptx SHARED ${sources} ../standin/gdrcopy.c ../standin/machine.cpp
  ../standin/nvml.c)
math(EXPR version "${FERRY_CUDA_MAJOR} * 1000 + ${FERRY_CUDA_MINOR} * 10")
ferry_add_standin_driver(ferry_ptx "Ferry PTX runner" ${version})
ferry_add_cuda_runtime(ferry_ptx)
target_include_directories(ferry_ptx SYSTEM PRIVATE "${FERRY_CUDA_INCLUDE_DIR}")
target_link_libraries(ferry_ptx PRIVATE ferry_ptx_interpreter PkgConfig::FATBIN_CODECS)
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/libferry_ptx.map")
target_link_options(ferry_ptx PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(ferry_ptx PROPERTIES LINK_DEPENDS "${exports}")
ferry_public_library(ferry_ptx ptx)
# It has to stay linked even where only libferry uses it, by looking it up at run time.
target_link_options(ferry_ptx INTERFACE LINKER:--no-as-needed)
