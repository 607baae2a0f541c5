# Builds programs from .cu sources with the build tree's ferrycc.
find_program(FERRY_NVCC nvcc HINTS ENV CUDA_HOME PATHS /usr/local/cuda PATH_SUFFIXES bin)

set(_ferry_nvcc_suits OFF)
if(FERRY_NVCC)
  execute_process(COMMAND "${FERRY_NVCC}" --version OUTPUT_VARIABLE _ferry_about ERROR_QUIET)
  if(_ferry_about MATCHES "release ([0-9.]+)" AND CMAKE_MATCH_1 VERSION_GREATER_EQUAL 12.0)
    set(_ferry_nvcc_suits ON)
  else()
    message(STATUS "${FERRY_NVCC} is not of CUDA 12 or later, so FERRY_WITH_NVCC defaults to off")
  endif()
endif()
option(FERRY_WITH_NVCC "Build the library's kernels for GPUs" ${_ferry_nvcc_suits})
if(NOT FERRY_WITH_NVCC)
  # Programs do without it too, so that an nvcc which does not work can be left out.
  set(FERRY_NVCC OFF)
elseif(NOT FERRY_NVCC)
  message(FATAL_ERROR "FERRY_WITH_NVCC is on, but there is no nvcc")
endif()

# The PTX runner is built against the headers of nvcc's toolkit. A sanitizer would see nothing of what
# its kernels do.
set(_ferry_can_run_ptx OFF)
if(FERRY_NVCC AND NOT FERRY_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  string(REGEX MATCH "release ([0-9]+)\\.([0-9]+)" _ferry_release "${_ferry_about}")
  set(FERRY_CUDA_MAJOR ${CMAKE_MATCH_1})
  set(FERRY_CUDA_MINOR ${CMAKE_MATCH_2})
  get_filename_component(_ferry_toolkit "${FERRY_NVCC}" REALPATH)
  get_filename_component(_ferry_toolkit "${_ferry_toolkit}/../.." ABSOLUTE)
  find_path(FERRY_CUDA_INCLUDE_DIR fatbinary_section.h HINTS "${_ferry_toolkit}"
            PATH_SUFFIXES include "targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include")
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(FATBIN_CODECS QUIET IMPORTED_TARGET GLOBAL libzstd liblz4)
  endif()
  if(FERRY_CUDA_INCLUDE_DIR AND FATBIN_CODECS_FOUND)
    set(_ferry_can_run_ptx ON)
  else()
    message(STATUS "Leaving out the PTX runner, which needs CUDA's headers, libzstd and liblz4")
  endif()
endif()
include(CMakeDependentOption)
cmake_dependent_option(FERRY_WITH_RUNNER "Build the PTX runner" ON _ferry_can_run_ptx OFF)

# The architectures that every .cu file has to compile for, as far as this nvcc knows them.
set(FERRY_CUDA_ARCHITECTURES 80 90 100 CACHE STRING "GPUs to build machine code for, as in 80;90")
set(FERRY_CUDA_GENCODES)
if(FERRY_NVCC)
  execute_process(COMMAND "${FERRY_NVCC}" --list-gpu-code OUTPUT_VARIABLE _ferry_codes ERROR_QUIET)
  set(_ferry_ascending ${FERRY_CUDA_ARCHITECTURES})
  list(SORT _ferry_ascending COMPARE NATURAL)
  foreach(architecture IN LISTS _ferry_ascending)
    if(_ferry_codes MATCHES "sm_${architecture}\n")
      list(APPEND FERRY_CUDA_GENCODES -gencode arch=compute_${architecture},code=sm_${architecture})
    endif()
  endforeach()
  # Programs get all their machine code from the oldest GPU's PTX, which is faster to build.
  string(REGEX MATCH "compute_[0-9]+" _ferry_ptx "${FERRY_CUDA_GENCODES}")
  string(REGEX REPLACE "compute_[0-9]+" "${_ferry_ptx}" _ferry_program_gencodes "${FERRY_CUDA_GENCODES}")
  # The runner takes that PTX. With no architectures, ferrycc's choice has some too.
  if(_ferry_ptx)
    list(APPEND _ferry_program_gencodes -gencode arch=${_ferry_ptx},code=${_ferry_ptx})
  endif()
  add_custom_target(cuda_programs)
endif()

if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

# Sets `link_flags` and `compile_flags` to those of the build type.
macro(_ferry_build_flags)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(link_flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  set(compile_flags ${link_flags} ${FERRY_WARNINGS})
endmacro()

# Compiles each of ARG_SOURCES with the given flags, and sets `ferrycc`, `folder` and `objects`. With
# -fatbin among the flags, those are fatbins.
function(_ferry_compile target)
  set(type o)
  if(-fatbin IN_LIST ARGN)
    set(type fatbin)
  endif()
  string(JOIN " " launcher ${CMAKE_CXX_COMPILER_LAUNCHER})
  set(ferrycc "${CMAKE_COMMAND}" -E env "FERRYCC_LAUNCHER=${launcher}")
  if(FERRY_NVCC)
    list(APPEND ferrycc "FERRYCC_NVCC=${FERRY_NVCC}")
  endif()
  list(APPEND ferrycc "${FERRY_BIN_DIR}/ferrycc" ${ARGN})
  if(--cpu IN_LIST ARGN)
    list(APPEND compile_flags ${FERRY_KERNEL_ASSERTIONS})
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.objects")
  file(MAKE_DIRECTORY "${folder}")

  set(objects)
  foreach(source IN LISTS ARG_SOURCES)
    get_filename_component(source "${source}" ABSOLUTE)
    file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${source}")
    string(MAKE_C_IDENTIFIER "${name}" stem)
    set(depfile)
    if(CMAKE_GENERATOR MATCHES Ninja OR CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
      set(depfile DEPFILE "${folder}/${stem}.d")
    endif()
    add_custom_command(OUTPUT "${folder}/${stem}.${type}"
      COMMAND ${ferrycc} ${compile_flags} ${ARG_FLAGS} -MD -c "${source}" -o "${folder}/${stem}.${type}"
      DEPENDS "${source}" "${FERRY_BIN_DIR}/ferrycc" "${FERRY_LIB_DIR}/ferry/ferrycc-backends.sh"
              ferrycc-rewrite
      ${depfile} COMMENT "Compiling ${name} for ${target}" VERBATIM)
    list(APPEND objects "${folder}/${stem}.${type}")
  endforeach()
  foreach(result ferrycc folder objects)
    set(${result} "${${result}}" PARENT_SCOPE)
  endforeach()
endfunction()

# Compiles SOURCE with ferrycc and the given flags, as part of an ordinary shared library.
function(ferry_cuda_source target source)
  _ferry_build_flags()
  set(ARG_SOURCES "${source}")
  _ferry_compile(${target} -fPIC ${ARGN})
  target_sources(${target} PRIVATE ${objects})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE CXX)
endfunction()

# Compiles SOURCE with nvcc and the given flags, as a fatbin that SYMBOL points at in TARGET.
function(ferry_cuda_fatbin target symbol source)
  _ferry_build_flags()
  set(ARG_SOURCES "${source}")
  _ferry_compile(${target} -fatbin ${ARGN})
  ferry_embed_fatbin(${target}_fatbin ${symbol} "${objects}")
  target_link_libraries(${target} PRIVATE ${target}_fatbin)
endfunction()

# Links `objects` as FILE with `ferrycc` and the given flags. VARIANT ends the names of the
# libraries' targets.
function(_ferry_link target variant file all)
  list(TRANSFORM ARG_LIBRARIES APPEND "${variant}" OUTPUT_VARIABLE libraries)
  list(TRANSFORM libraries REPLACE ".+" "$<TARGET_PROPERTY:\\0,FERRY_FILE>" OUTPUT_VARIABLE files)
  if(ARG_MOE AND NOT variant)
    list(APPEND libraries ferry_moe_cpu)
  elseif(ARG_MOE AND TARGET ferry_moe)
    list(APPEND libraries ferry_moe)
  endif()

  # The rule's output is a stamp, because a file may not have the name of a target beside it.
  add_custom_command(OUTPUT "${folder}/${target}.linked"
    COMMAND ${ferrycc} ${ARGN} ${link_flags} ${objects} ${files} ${ARG_FLAGS} -o "${file}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/${target}.linked"
    DEPENDS ${objects} ${libraries} ferry ferry_cpu COMMENT "Linking ${target}" VERBATIM)
  add_custom_target(${target} ${all} DEPENDS "${folder}/${target}.linked")
  set_target_properties(${target} PROPERTIES ADDITIONAL_CLEAN_FILES "${file}" FERRY_FILE "${file}")
endfunction()

# Compiles ferry_cuda_program's sources once, with nvcc and the given flags, and links them as
# GPU_TARGET and, if the program is for the runner too, as PTX_TARGET.
function(_ferry_nvcc_programs gpu_target ptx_target)
  _ferry_compile(${gpu_target} ${ARGN})
  # With Makefiles, two targets that depend on the same objects would both build them.
  add_custom_target(${gpu_target}_objects DEPENDS ${objects})
  if(NOT ARG_NO_GPU)
    _ferry_link(${gpu_target} _cuda "${CMAKE_CURRENT_BINARY_DIR}/${gpu_target}${suffix}" "")
    add_dependencies(${gpu_target} ${gpu_target}_objects)
    add_dependencies(cuda_programs ${gpu_target})
  endif()
  if(FERRY_WITH_RUNNER AND (ARG_PTX OR ARG_PTX_ONLY))
    _ferry_link(${ptx_target} _ptx "${CMAKE_CURRENT_BINARY_DIR}/${ptx_target}${suffix}" ALL --ptx)
    add_dependencies(${ptx_target} ${gpu_target}_objects ferry_ptx)
  endif()
endfunction()

# ferry_cuda_program(NAME SOURCES FILE... [INCLUDES FOLDER...] [FLAGS FLAG...] [SHARED]
#                    [LIBRARIES NAME...] [MOE] [CPU_ONLY] [RDC] [PTX] [PTX_ONLY] [ARCHITECTURE N]
#                    [NO_GPU] [OUTPUT_DIRECTORY FOLDER])
# The target NAME builds FOLDER/NAME for the CPU executor; FOLDER is by default the current binary
# folder. With nvcc, NAME_cuda builds NAME_cuda in the current binary folder, as part of
# cuda_programs and not of all. With SHARED, each is a library whose file name ends in .so. FLAGS go
# to both the compiler and the linker. LIBRARIES are earlier SHARED ones to link, each for the same
# back end. MOE says that it calls ferry_moe.h. CPU_ONLY leaves out NAME_cuda. RDC adds
# NAME_rdc to cuda_programs, built with -rdc for the first architecture.
#
# Where FERRY_WITH_RUNNER is on, PTX adds NAME_ptx to all, and with RDC NAME_rdc_ptx: the objects of
# NAME_cuda and NAME_rdc, linked with the PTX runner. PTX_ONLY does the same and leaves out NAME.
# NO_GPU leaves out NAME_cuda as well, for a program that calls the runner's own functions.
# ARCHITECTURE, such as 90, has nvcc build for that one alone.
function(ferry_cuda_program name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "SHARED;MOE;CPU_ONLY;RDC;PTX;PTX_ONLY;NO_GPU"
    "OUTPUT_DIRECTORY;ARCHITECTURE" "SOURCES;INCLUDES;FLAGS;LIBRARIES")
  if(NOT ARG_OUTPUT_DIRECTORY)
    set(ARG_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  endif()
  _ferry_build_flags()
  # An installed program finds the libraries beside it.
  list(APPEND link_flags "-Wl,-rpath,$ORIGIN/../lib")
  foreach(folder IN LISTS ARG_INCLUDES)
    get_filename_component(folder "${folder}" ABSOLUTE)
    list(APPEND compile_flags "-I${folder}")
  endforeach()
  set(suffix)
  if(ARG_SHARED)
    list(APPEND compile_flags -fPIC)
    list(APPEND link_flags -shared)
    set(suffix .so)
  endif()

  if(NOT ARG_PTX_ONLY)
    _ferry_compile(${name} --cpu)
    _ferry_link(${name} "" "${ARG_OUTPUT_DIRECTORY}/${name}${suffix}" ALL)
  endif()
  set(gencodes ${_ferry_program_gencodes})
  string(REPLACE compute sm first "-arch=${_ferry_ptx}")
  if(ARG_ARCHITECTURE)
    set(gencodes -arch=sm_${ARG_ARCHITECTURE})
    set(first ${gencodes})
  endif()
  if(FERRY_NVCC AND NOT ARG_CPU_ONLY)
    _ferry_nvcc_programs(${name}_cuda ${name}_ptx ${gencodes})
  endif()
  if(FERRY_CUDA_GENCODES AND ARG_RDC)
    _ferry_nvcc_programs(${name}_rdc ${name}_rdc_ptx ${first} -rdc=true)
  endif()
endfunction()
