cmake_policy(PUSH)
cmake_policy(VERSION 3.18...3.25)

# Sets RESULT to ferrycc's flags for the back end, and links TARGET with what that needs.
function(_ferry_use_back_end target cpu result)
  if(NOT cpu)
    find_package(CUDAToolkit QUIET)
  endif()
  if(cpu OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    message(STATUS "Ferry: ${target} runs its kernels on the CPU executor")
    target_link_libraries(${target} PRIVATE Ferry::cpu)
    set(${result} --cpu PARENT_SCOPE)
    return()
  endif()
  message(STATUS "Ferry: ${target} runs its kernels with CUDA")
  target_link_libraries(${target} PRIVATE CUDA::cudart_static)
  set(flags)
  foreach(architecture IN LISTS CMAKE_CUDA_ARCHITECTURES)
    if(architecture MATCHES "^([0-9]+[a-z]?)(-real|-virtual)?$")
      list(APPEND flags "-gencode=arch=compute_${CMAKE_MATCH_1},code=sm_${CMAKE_MATCH_1}")
    else()
      list(APPEND flags -arch=${architecture})
    endif()
  endforeach()
  set(${result} ${flags} PARENT_SCOPE)
  set(nvcc "FERRYCC_NVCC=${CUDAToolkit_NVCC_EXECUTABLE}" PARENT_SCOPE)
endfunction()

# Sets RESULT to the target's PROPERTY, with FLAG before each item, as it stands at generation.
function(_ferry_flags_from target property flag result)
  set(items "$<TARGET_PROPERTY:${target},${property}>")
  set(${result} "$<$<BOOL:${items}>:${flag}$<JOIN:${items},$<SEMICOLON>${flag}>>" PARENT_SCOPE)
endfunction()

# ferry_add_executable(NAME [CPU] SOURCE...)
# Like add_executable, for a program that links Ferry and may have .cu files. Those are built with
# nvcc, or, with CPU or where there is no nvcc, for the CPU executor. They get the target's include
# folders, definitions and options, and CMAKE_CUDA_ARCHITECTURES. The project has to enable CXX.
function(ferry_add_executable name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "CPU" "" "")
  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "ferry_add_executable needs C++: add CXX to the project's languages")
  endif()
  set(kernels ${ARG_UNPARSED_ARGUMENTS})
  list(FILTER kernels INCLUDE REGEX "\\.cu$")
  list(FILTER ARG_UNPARSED_ARGUMENTS EXCLUDE REGEX "\\.cu$")
  add_executable(${name} ${ARG_UNPARSED_ARGUMENTS})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE Ferry::ferry)

  set(nvcc)
  _ferry_use_back_end(${name} ${ARG_CPU} back_end)
  _ferry_flags_from(${name} INCLUDE_DIRECTORIES -I includes)
  _ferry_flags_from(${name} COMPILE_DEFINITIONS -D definitions)
  _ferry_flags_from(${name} COMPILE_OPTIONS "" options)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  get_property(ferrycc GLOBAL PROPERTY _FERRY_COMPILER)
  get_property(tools GLOBAL PROPERTY _FERRY_COMPILER_NEEDS)

  foreach(source IN LISTS kernels)
    get_filename_component(source "${source}" ABSOLUTE)
    get_filename_component(file "${source}" NAME)
    string(SHA1 hash "${source}")
    set(object "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${name}.dir/${file}.${hash}.o")
    set(depfile)
    if(CMAKE_GENERATOR MATCHES Ninja OR CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
      set(depfile DEPFILE "${object}.d")
    endif()
    add_custom_command(OUTPUT "${object}"
      COMMAND "${CMAKE_COMMAND}" -E env "FERRYCC_CXX=${CMAKE_CXX_COMPILER}" ${nvcc} "${ferrycc}"
              ${back_end} ${flags} "${includes}" "${definitions}" "${options}"
              -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" ${tools} ${depfile} COMMENT "Compiling ${file}"
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${name} PRIVATE "${object}")
  endforeach()
endfunction()

cmake_policy(POP)
