cmake_minimum_required(VERSION 3.18)
project(Ferry VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(FERRY_WERROR "Treat compiler warnings as errors" OFF)
set(FERRY_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize= takes them")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(FerryBuild)
include(FerryProgram)

add_subdirectory(src)
add_subdirectory(device/cpu)
add_subdirectory(tools)
add_subdirectory(bench)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
