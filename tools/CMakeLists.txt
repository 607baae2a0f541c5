file(READ as-invoked.sh AS_INVOKED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS as-invoked.sh)

# A wheel's nvcc lies in a temporary folder, whose name anyone could take later.
if(NOT FERRY_WHEEL)
  set(LASTING_NVCC "${FERRY_NVCC}")
endif()

# Each other file here is a script for bin/, and each folder builds a tool of its own.
file(GLOB entries CONFIGURE_DEPENDS *)
list(FILTER entries EXCLUDE REGEX "(CMakeLists.txt|as-invoked.sh)$")
foreach(entry IN LISTS entries)
  get_filename_component(name "${entry}" NAME)
  if(IS_DIRECTORY "${entry}")
    add_subdirectory(${name})
  else()
    configure_file("${entry}" "${FERRY_BIN_DIR}/${name}" @ONLY)
    install(PROGRAMS "${FERRY_BIN_DIR}/${name}" DESTINATION bin)
  endif()
endforeach()
