# The defaults of the build that pip starts, which is installed inside the Python package.

set(BUILD_TESTING OFF)
# The level that the tests and the measurements use.
set(CMAKE_C_FLAGS_RELEASE -O2)
set(CMAKE_CXX_FLAGS_RELEASE -O2)

find_package(Python QUIET COMPONENTS Interpreter)
execute_process(COMMAND "${Python_EXECUTABLE}" -c [[
from importlib.metadata import distribution
print(distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13"), end="")]]
  OUTPUT_VARIABLE toolkit ERROR_QUIET)
if(NOT FERRY_NVCC AND NOT EXISTS "${toolkit}/bin/nvcc")
  message(FATAL_ERROR "NVIDIA's nvcc from PyPI is missing. Let pip isolate the build, or first "
                      "install what pyproject.toml lists under build-system.requires")
endif()
set(FERRY_NVCC "${toolkit}/bin/nvcc" CACHE FILEPATH "")
find_path(FERRY_NVTX_DIR nvtx3/nvToolsExt.h PATHS "${toolkit}/include" NO_DEFAULT_PATH)
set(FERRY_WITH_NVCC ON CACHE BOOL "")
set(FERRY_WITH_PYTHON ON CACHE BOOL "")
set(FERRY_WITH_RUNNER OFF CACHE BOOL "")

# Any driver of CUDA 13 runs this nvcc's machine code, but only a newer one can compile its PTX. So
# there is machine code for each GPU that PyPI's torch has it for.
set(FERRY_CUDA_ARCHITECTURES 75 80 90 100 120 CACHE STRING "")
