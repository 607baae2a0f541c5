# Compiler flags, and a build tree laid out like an install so that its tools work in place.
find_package(PkgConfig)
find_package(Threads REQUIRED)

if(NOT CMAKE_BUILD_TYPE AND FERRY_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(FERRY_WARNINGS -Wall -Wextra)
if(FERRY_WERROR)
  list(APPEND FERRY_WARNINGS -Werror)
endif()
set(FERRY_SANITIZE_FLAGS)
if(FERRY_SANITIZE)
  set(FERRY_SANITIZE_FLAGS
      -fsanitize=${FERRY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
endif()
if(FERRY_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # ThreadSanitizer ignores fences. Ours order memory for other processes, which it cannot see.
  list(APPEND FERRY_WARNINGS -Wno-tsan)
endif()
add_compile_options(${FERRY_WARNINGS} ${FERRY_SANITIZE_FLAGS})
add_link_options(${FERRY_SANITIZE_FLAGS})

# scripts/test leaves FERRY_ASSERTIONS in the cache of build/, so an install that is later made from
# there without tests must not inherit it. FERRY_KERNEL_ASSERTIONS is the flag that turns on the
# FERRY_ASSERT of device/arch, which only the executor checks.
if((FERRY_ASSERTIONS AND BUILD_TESTING) OR CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-UNDEBUG)
  set(FERRY_KERNEL_ASSERTIONS -DFERRY_ASSERTIONS)
else()
  add_compile_options(-DNDEBUG)
  set(FERRY_KERNEL_ASSERTIONS)
endif()

# The tools find the rest relative to themselves, so these three names are fixed.
set(FERRY_BIN_DIR "${PROJECT_BINARY_DIR}/bin")
set(FERRY_LIB_DIR "${PROJECT_BINARY_DIR}/lib")
set(FERRY_INCLUDE_DIR "${PROJECT_BINARY_DIR}/include")
set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")

# Offers the headers that match the globs under FROM as include/TO, in both trees.
function(ferry_public_headers from to)
  list(TRANSFORM ARGN PREPEND "${from}/" OUTPUT_VARIABLE globs)
  file(GLOB headers CONFIGURE_DEPENDS LIST_DIRECTORIES false ${globs})
  file(MAKE_DIRECTORY "${FERRY_INCLUDE_DIR}/${to}")
  foreach(header IN LISTS headers)
    get_filename_component(name "${header}" NAME)
    file(CREATE_LINK "${header}" "${FERRY_INCLUDE_DIR}/${to}/${name}" SYMBOLIC)
  endforeach()
  string(REGEX REPLACE "/\\.?$" "" destination "include/${to}")
  install(FILES ${headers} DESTINATION "${destination}")
endfunction()

ferry_public_headers("${PROJECT_SOURCE_DIR}/include" . *.h)
ferry_public_headers("${PROJECT_SOURCE_DIR}/include/mpp" mpp *.h)
ferry_public_headers("${PROJECT_SOURCE_DIR}/include/ferry" ferry *.h)
ferry_public_headers("${PROJECT_SOURCE_DIR}/device" ferry/device *.cuh)
ferry_public_headers("${PROJECT_SOURCE_DIR}/device/arch" ferry/device/arch *.cuh)

# Installs a shared library, which other projects then link as Ferry::NAME.
function(ferry_public_library target name)
  add_library(Ferry::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} SOVERSION 1
    LIBRARY_OUTPUT_DIRECTORY "${FERRY_LIB_DIR}")
  target_include_directories(${target} INTERFACE
    "$<BUILD_INTERFACE:${FERRY_INCLUDE_DIR}>" $<INSTALL_INTERFACE:include>)
  if(FERRY_WHEEL)
    # A wheel turns links into copies, and a process could load both. So linkers get a script.
    set(script "${CMAKE_CURRENT_BINARY_DIR}/script/lib${target}.so")
    file(GENERATE OUTPUT "${script}" CONTENT "INPUT($<TARGET_SONAME_FILE_NAME:${target}>)\n")
    install(FILES "${script}" DESTINATION lib)
    install(TARGETS ${target} EXPORT Ferry LIBRARY DESTINATION lib NAMELINK_SKIP)
  else()
    set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION})
    install(TARGETS ${target} EXPORT Ferry LIBRARY DESTINATION lib)
  endif()
endfunction()

# Declares the switch FERRY_WITH_<NAME>, on when pkg-config finds MODULE. Sets <NAME>_INCLUDE_DIRS,
# and <NAME>_RUN_PATH to the link options with which dlopen finds a copy outside the system's folders.
function(ferry_optional_package name module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${name} QUIET ${module})
  endif()
  set(folders ${${name}_LIBRARY_DIRS})
  list(REMOVE_ITEM folders ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES} /usr/lib /usr/lib64)
  list(TRANSFORM folders PREPEND LINKER:-rpath,)
  set(${name}_RUN_PATH "${folders}" CACHE INTERNAL "")
  if(NOT ${name}_FOUND)
    set(${name}_FOUND OFF)
  endif()
  option(FERRY_WITH_${name} "Build with ${module}" ${${name}_FOUND})
  if(FERRY_WITH_${name} AND NOT ${name}_FOUND)
    message(FATAL_ERROR "FERRY_WITH_${name} is on, but pkg-config does not find ${module}")
  endif()
endfunction()
