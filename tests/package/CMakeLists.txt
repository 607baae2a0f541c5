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

if(NOT FERRY_WITH_PYTHON)
  return()
endif()
foreach(way build contents tools container torch git_url)
  add_test(NAME package.pip.${way} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/with-pip" ${way}
           "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/dist")
  _ferry_test_properties(package.pip.${way} 1800 slow "")
  if(way STREQUAL build)
    set_tests_properties(package.pip.${way} PROPERTIES FIXTURES_SETUP wheel)
  elseif(NOT way STREQUAL git_url)
    set_tests_properties(package.pip.${way} PROPERTIES FIXTURES_REQUIRED wheel)
  endif()
endforeach()
