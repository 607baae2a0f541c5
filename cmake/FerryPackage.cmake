# What lets other projects find an installed Ferry, and the packages that CPack makes.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/Ferry)
install(EXPORT Ferry NAMESPACE Ferry:: FILE FerryTargets.cmake DESTINATION ${package_folder})
# Every later release runs the programs of an earlier one.
write_basic_package_version_file(FerryConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/FerryConfig.cmake cmake/FerryAddExecutable.cmake
              "${PROJECT_BINARY_DIR}/FerryConfigVersion.cmake" DESTINATION ${package_folder})

configure_file(cmake/ferry.pc.in "${FERRY_LIB_DIR}/pkgconfig/ferry.pc" @ONLY)
install(FILES "${FERRY_LIB_DIR}/pkgconfig/ferry.pc" DESTINATION lib/pkgconfig)

if(FERRY_WHEEL)
  return()
endif()
install(FILES CHANGELOG.md CONTRIBUTING.md LICENSE README.md DESTINATION share/doc/ferry)
install(DIRECTORY docs examples DESTINATION share/doc/ferry PATTERN CMakeLists.txt EXCLUDE)

if(NOT FERRY_IS_TOP_LEVEL)
  return()
endif()
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME ferry)
set(CPACK_PACKAGE_CONTACT "Ferry's maintainers" CACHE STRING "The maintainer that the .deb names")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${FERRY_LIB_DIR}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "g++ | c++-compiler")
# These libraries are loaded at run time, if they are there.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libpmix2, libhwloc15, openmpi-bin | prrte-bin")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libibverbs1, libfabric1")
include(CPack)
