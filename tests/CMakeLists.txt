include(FerryTest)

# Later suites rerun the tests of earlier ones. Those not named here come last.
set(suites unit boot net proxy host coll executor device gpu rdma cluster)
file(GLOB lists CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
list(TRANSFORM lists REPLACE "/.*" "")
list(APPEND suites ${lists})
list(REMOVE_DUPLICATES suites)
foreach(suite IN LISTS suites)
  add_subdirectory(${suite})
endforeach()
