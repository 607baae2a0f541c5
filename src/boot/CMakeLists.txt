ferry_optional_package(PMIX pmix)
if(FERRY_WITH_PMIX)
  target_sources(ferry_objects PRIVATE launcher/pmix.c)
  target_link_libraries(ferry_objects PUBLIC PkgConfig::PMIX)
else()
  target_sources(ferry_objects PRIVATE launcher/none.c)
endif()

ferry_optional_package(HWLOC hwloc>=2.1)
if(FERRY_WITH_HWLOC)
  target_sources(ferry_objects PRIVATE topology/hwloc.c)
  target_link_libraries(ferry_objects PUBLIC PkgConfig::HWLOC)
else()
  target_sources(ferry_objects PRIVATE topology/none.c)
endif()

# The library leaves handlers with libc and PMIx, so dlclose must not unmap it.
target_link_options(ferry_objects PUBLIC "LINKER:-z,nodelete")
