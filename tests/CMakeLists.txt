include(FerryTest)

foreach(suite unit boot net proxy host coll executor device gpu rdma cluster fuzz)
  add_subdirectory(${suite})
endforeach()
