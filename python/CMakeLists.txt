# The Python package. In the build tree, PYTHONPATH=build/python finds it as pip would install it.
set(found OFF)
# An interpreter could load neither another machine's code nor a sanitizer's.
if(NOT CMAKE_CROSSCOMPILING AND NOT FERRY_SANITIZE)
  find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
  set(found ${Python_FOUND})
endif()
option(FERRY_WITH_PYTHON "Build the Python package" ${found})
if(NOT FERRY_WITH_PYTHON)
  return()
elseif(NOT found)
  message(FATAL_ERROR "The Python package needs Python 3.10 or later with its headers (python3-dev), "
                      "and a native build without sanitizers")
endif()

set(package "${CMAKE_CURRENT_BINARY_DIR}/ferry")
file(CONFIGURE OUTPUT "${package}/_version.py" CONTENT "__version__ = \"${PROJECT_VERSION}\"\n")

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(ferry_python MODULE ${sources})
target_compile_definitions(ferry_python PRIVATE Py_LIMITED_API=0x030A0000)
target_link_libraries(ferry_python PRIVATE ferry)
set_target_properties(ferry_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
# What the package runs or loads, but does not link.
add_dependencies(ferry_python ferry_cpu_kernels ferry-info)

if(FERRY_WHEEL)
  install(TARGETS ferry_python LIBRARY DESTINATION .)
  install(FILES "${package}/_version.py" DESTINATION .)
  return()
endif()

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/ferry"
     ferry/*.py ferry/*.pyi ferry/*.typed)
foreach(module IN LISTS modules)
  get_filename_component(folder "${package}/${module}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/ferry/${module}" "${package}/${module}" SYMBOLIC)
endforeach()
foreach(folder bin include lib)
  file(CREATE_LINK ../../${folder} "${package}/${folder}" SYMBOLIC)
endforeach()

# The metadata in which torch looks for the backend, taken from pyproject.toml.
set(project_file "${PROJECT_SOURCE_DIR}/pyproject.toml")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${project_file}")
file(READ "${project_file}" text)
string(REGEX MATCH "\nname = \"([^\"]*)\"" _ "${text}")
set(name ${CMAKE_MATCH_1})
string(MAKE_C_IDENTIFIER ${name} stem)
file(CONFIGURE OUTPUT ${stem}.dist-info/METADATA
     CONTENT "Metadata-Version: 2.1\nName: ${name}\nVersion: ${PROJECT_VERSION}\n")
string(REGEX MATCH "entry-points.\"([^\"]*)\"]\n([a-z]*) = \"([^\"]*)\"" _ "${text}")
file(CONFIGURE OUTPUT ${stem}.dist-info/entry_points.txt
     CONTENT "[${CMAKE_MATCH_1}]\n${CMAKE_MATCH_2} = ${CMAKE_MATCH_3}\n")
