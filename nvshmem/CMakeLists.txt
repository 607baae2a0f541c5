# NVSHMEM's headers, and a folder of links to them and to libferry that serves as NVSHMEM_HOME.
ferry_public_headers("${CMAKE_CURRENT_SOURCE_DIR}/include" ferry/nvshmem *.h)
ferry_public_headers("${CMAKE_CURRENT_SOURCE_DIR}/include/parts" ferry/nvshmem/parts *.h)

if(FERRY_WHEEL)
  return() # a wheel cannot hold links
endif()
set(home "${FERRY_LIB_DIR}/ferry/nvshmem")
file(MAKE_DIRECTORY "${home}/include" "${home}/lib")
foreach(path ferry/nvshmem/nvshmem.h ferry/nvshmem/nvshmemx.h ferry/nvshmem/nvshmem_host.h
             ferry shmem.h shmemg.h shmemx.h)
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ../../../../include/${path} "${home}/include/${name}" SYMBOLIC)
endforeach()
# A program that links either of the first two asks the loader for the third.
foreach(name libnvshmem.so libnvshmem_host.so libferry.so.1)
  file(CREATE_LINK ../../../libferry.so.1 "${home}/lib/${name}" SYMBOLIC)
endforeach()
# The kernel calls are all in headers, so this archive is empty.
file(WRITE "${home}/lib/libnvshmem_device.a" "!<arch>\n")

include(CMakePackageConfigHelpers)
configure_file(NVSHMEMConfig.cmake "${home}/lib/cmake/nvshmem/NVSHMEMConfig.cmake" COPYONLY)
write_basic_package_version_file("${home}/lib/cmake/nvshmem/NVSHMEMConfigVersion.cmake"
  VERSION 3.3.0 COMPATIBILITY AnyNewerVersion)
install(DIRECTORY "${home}" DESTINATION lib/ferry)
