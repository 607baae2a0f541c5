# Each file is one test, and its cases that are marked slow are another.
if(NOT FERRY_WITH_PYTHON)
  return()
endif()

function(python_test name file markers timeout)
  add_test(NAME python.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${PROJECT_BINARY_DIR}"
           -m "${markers}" "${file}")
  _ferry_test_properties(python.${name} "${timeout}" "python;${ARGN}" "")
endfunction()

file(GLOB files CONFIGURE_DEPENDS test_*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name "${file}")
  file(STRINGS "${file}" slow REGEX "mark\\.slow")
  if(NOT slow MATCHES "(^|;)pytestmark")
    python_test(${name} "${file}" "not slow" "")
  endif()
  if(slow)
    python_test(${name}.slow "${file}" slow 900 slow)
  endif()
endforeach()
