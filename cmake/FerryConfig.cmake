# For find_package(Ferry): the target Ferry::ferry, and the function ferry_add_executable.
include("${CMAKE_CURRENT_LIST_DIR}/FerryTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/FerryAddExecutable.cmake")

get_filename_component(_ferry_compiler "${CMAKE_CURRENT_LIST_DIR}/../../../bin/ferrycc" REALPATH)
set_property(GLOBAL PROPERTY _FERRY_COMPILER "${_ferry_compiler}")
unset(_ferry_compiler)
