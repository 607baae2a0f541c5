# Both libraries are loaded at run time, so the build takes only their headers and run paths.
ferry_optional_package(PMIX pmix)
if(FERRY_WITH_PMIX)
  target_sources(ferry_objects PRIVATE launcher/pmix.c)
  target_include_directories(ferry_objects SYSTEM PUBLIC ${PMIX_INCLUDE_DIRS})
  target_link_options(ferry_objects PUBLIC ${PMIX_RUN_PATH})
else()
  target_sources(ferry_objects PRIVATE launcher/none.c)
endif()

ferry_optional_package(HWLOC hwloc>=2.1)
if(FERRY_WITH_HWLOC)
  target_sources(ferry_objects PRIVATE topology/hwloc.c)
  target_include_directories(ferry_objects SYSTEM PUBLIC ${HWLOC_INCLUDE_DIRS})
  target_link_options(ferry_objects PUBLIC ${HWLOC_RUN_PATH})
else()
  target_sources(ferry_objects PRIVATE topology/none.c)
endif()

# The library leaves handlers with libc and PMIx, so dlclose must not unmap it.
target_link_options(ferry_objects PUBLIC "LINKER:-z,nodelete")
