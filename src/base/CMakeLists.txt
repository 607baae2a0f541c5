# NVTX is headers alone, which come with CUDA. They are copied apart from CUDA's others, so that no
# source of the runtime can come to need those.
find_path(FERRY_NVTX_DIR nvtx3/nvToolsExt.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda
          PATH_SUFFIXES include)
set(found OFF)
if(FERRY_NVTX_DIR)
  set(found ON)
endif()
option(FERRY_WITH_NVTX "Build with NVTX ranges" ${found})
if(FERRY_WITH_NVTX AND NOT found)
  message(FATAL_ERROR "FERRY_WITH_NVTX is on, but nvtx3/nvToolsExt.h is not found; set FERRY_NVTX_DIR")
endif()

if(FERRY_WITH_NVTX)
  file(COPY "${FERRY_NVTX_DIR}/nvtx3" DESTINATION "${CMAKE_CURRENT_BINARY_DIR}/include")
  set_source_files_properties(nvtx/ranges.c TARGET_DIRECTORY ferry_objects PROPERTIES
    COMPILE_OPTIONS "-isystem${CMAKE_CURRENT_BINARY_DIR}/include")
  target_sources(ferry_objects PRIVATE nvtx/ranges.c)
else()
  target_sources(ferry_objects PRIVATE nvtx/none.c)
endif()
