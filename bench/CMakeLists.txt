# Installs FILE as bin/NAME, without the path to this tree's libraries that ferrycc gave it.
function(install_program file name)
  get_filename_component(libraries "${FERRY_LIB_DIR}" REALPATH)
  install(PROGRAMS "${file}" DESTINATION bin RENAME ${name})
  install(CODE "file(RPATH_CHANGE FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/${name}\"
    OLD_RPATH \"\$ORIGIN/../lib:${libraries}\" NEW_RPATH \"\$ORIGIN/../lib\")")
endfunction()

set(version "${CMAKE_CURRENT_BINARY_DIR}/version.c")
file(CONFIGURE OUTPUT "${version}" CONTENT "const char version[] = \"${PROJECT_VERSION}\";\n")

# ferry-bench runs its kernels on the CPU executor. Where nvcc exists there is also a build for the
# GPU, ferry-bench-cuda, which ferry-bench executes on a machine that has one.
ferry_cuda_program(ferry-bench MOE SOURCES main.c options.c measure.c host.c collectives.c
                   device.cu kernels.cu streams.cu moe.cu "${version}" FLAGS -ldl
                   OUTPUT_DIRECTORY "${FERRY_BIN_DIR}")
install_program("${FERRY_BIN_DIR}/ferry-bench" ferry-bench)

if(FERRY_NVCC AND NOT FERRY_SANITIZE)
  set(cuda_build "${CMAKE_CURRENT_BINARY_DIR}/ferry-bench_cuda")
  set_target_properties(ferry-bench_cuda PROPERTIES EXCLUDE_FROM_ALL OFF)
  file(MAKE_DIRECTORY "${FERRY_BIN_DIR}")
  file(CREATE_LINK "${cuda_build}" "${FERRY_BIN_DIR}/ferry-bench-cuda" SYMBOLIC)
  install_program("${cuda_build}" ferry-bench-cuda)
endif()

add_subdirectory(compare)
