# Sanitized libraries would need their flags in every project that uses them.
if(FERRY_SANITIZE)
  return()
endif()
foreach(way deb moved_prefix fetch_content container tools)
  add_test(NAME package.${way}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/use" ${way} "${PROJECT_SOURCE_DIR}" "${PROJECT_BINARY_DIR}")
  _ferry_test_properties(package.${way} 900 slow "")
  # Installing writes its manifest into the build tree.
  set_tests_properties(package.${way} PROPERTIES RESOURCE_LOCK install)
endforeach()
