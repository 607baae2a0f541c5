add_executable(ferryrun
  frontend.c launcher.c main.c options.c pe.c process.c registry.c supervisor.c)
target_include_directories(ferryrun PRIVATE "${PROJECT_SOURCE_DIR}/src")
target_compile_definitions(ferryrun PRIVATE _GNU_SOURCE FERRY_VERSION="${PROJECT_VERSION}"
                           WITH_PMIX=$<BOOL:${FERRY_WITH_PMIX}>)
# It looks for PMIx where libferry will.
target_link_libraries(ferryrun PRIVATE ${CMAKE_DL_LIBS})
target_link_options(ferryrun PRIVATE ${PMIX_RUN_PATH})
# It runs in the program's environment, where a sanitizer would trip over LD_PRELOAD and ulimit -v.
target_compile_options(ferryrun PRIVATE -fno-sanitize=all)
target_link_options(ferryrun PRIVATE -fno-sanitize=all)
set_target_properties(ferryrun PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${FERRY_BIN_DIR}")
install(TARGETS ferryrun RUNTIME DESTINATION bin)
# Whoever builds a program can then start it.
add_dependencies(ferry ferryrun)
add_dependencies(ferry_internal ferryrun)
