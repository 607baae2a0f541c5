foreach(name links programs readme)
  add_test(NAME docs.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check" "${PROJECT_BINARY_DIR}" ${name})
  _ferry_test_properties(docs.${name} "" slow "")
endforeach()
