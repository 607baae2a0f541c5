include(FerryTest)

foreach(suite unit boot net proxy host coll executor device gpu cluster)
  add_subdirectory(${suite})
endforeach()
