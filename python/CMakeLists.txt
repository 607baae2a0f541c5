# The Python package, laid out in the build tree so that PYTHONPATH=build/python finds it.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  return()
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/ferry")
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ferry"
     ferry/*.py ferry/*.pyi)
foreach(module IN LISTS modules)
  get_filename_component(folder "${package}/${module}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/ferry/${module}" "${package}/${module}" SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(ferry_python MODULE ${sources})
target_compile_definitions(ferry_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(ferry_python PRIVATE ferry)
set_target_properties(ferry_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${package}")
