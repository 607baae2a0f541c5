# libFuzzer targets. They are built by clang, whatever compiles the rest, with their own sanitizers.
find_program(FERRY_FUZZ_CLANG clang)
if(FERRY_FUZZ_CLANG AND NOT FERRY_SANITIZE)
  execute_process(COMMAND "${FERRY_FUZZ_CLANG}" -print-runtime-dir OUTPUT_VARIABLE runtimes
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  file(GLOB libfuzzer "${runtimes}/libclang_rt.fuzzer*.a" "${runtimes}/../linux/libclang_rt.fuzzer*.a")
endif()
if(NOT libfuzzer OR NOT CMAKE_GENERATOR MATCHES Ninja)
  message(STATUS "Leaving out the fuzzers: they need clang, its libFuzzer, Ninja and a plain build")
  return()
endif()

if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

set(src "${PROJECT_SOURCE_DIR}/src")
set(sanitize -g1 -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

# Compiles a source once for all fuzzers, and appends its object to `objects`.
function(_ferry_fuzz_object source)
  get_filename_component(source "${source}" ABSOLUTE)
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${source}")
  string(MAKE_C_IDENTIFIER "${name}" stem)
  set(object "${CMAKE_CURRENT_BINARY_DIR}/${stem}.o")
  if(NOT TARGET fuzz_object_${stem})
    set(language -std=gnu11)
    if(source MATCHES "\\.cpp$")
      set(language -std=gnu++17 -D_GLIBCXX_ASSERTIONS)
    endif()
    add_custom_command(OUTPUT "${object}"
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} "${FERRY_FUZZ_CLANG}" ${language} ${sanitize} -D_GNU_SOURCE
              "-DFERRY_VERSION=\"${PROJECT_VERSION}\"" "-I${src}" "-I${PROJECT_SOURCE_DIR}/include"
              "-I${PROJECT_SOURCE_DIR}/executor" -MD -MF "${object}.d" -c "${source}" -o "${object}"
      DEPENDS "${source}" DEPFILE "${object}.d" COMMENT "Compiling ${name} for fuzzing" VERBATIM)
    add_custom_target(fuzz_object_${stem} DEPENDS "${object}")
  endif()
  set(objects ${objects} "${object}" PARENT_SCOPE)
endfunction()

# ferry_fuzzer(NAME HARNESS FILE... SOURCES FILE... [WRAP FUNCTION...] [RUNS N])
# Builds fuzz_NAME from the harness and the product's sources, and declares a short run from the
# inputs in seeds/NAME, if there are any. Calls of a wrapped function go to __wrap_FUNCTION.
function(ferry_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "RUNS" "HARNESS;SOURCES;WRAP")
  if(NOT ARG_RUNS)
    set(ARG_RUNS 20000)
  endif()
  if(fuzz.c IN_LIST ARG_HARNESS)
    list(APPEND ARG_SOURCES ${src}/base/awake.c ${src}/base/failure.c ${src}/base/status.c)
  endif()
  set(objects)
  foreach(source IN LISTS ARG_HARNESS ARG_SOURCES)
    _ferry_fuzz_object("${source}")
  endforeach()
  list(TRANSFORM ARG_WRAP PREPEND -Wl,--wrap=)
  set(program "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  add_custom_command(OUTPUT "${program}"
    COMMAND "${FERRY_FUZZ_CLANG}" --driver-mode=g++ ${sanitize} ${objects} ${ARG_WRAP} -o "${program}"
    DEPENDS ${objects} COMMENT "Linking fuzz_${name}" VERBATIM)
  add_custom_target(fuzz_${name} ALL DEPENDS "${program}")
  add_test(NAME fuzz.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${program}" -seed=1
           -runs=${ARG_RUNS})
  _ferry_test_properties(fuzz.${name} "" slow "")

  # Never built: it gives editors and clang-tidy the harness's flags.
  add_library(fuzz_${name}_flags OBJECT EXCLUDE_FROM_ALL ${ARG_HARNESS})
  target_link_libraries(fuzz_${name}_flags PRIVATE ferry_objects)
  target_include_directories(fuzz_${name}_flags PRIVATE "${PROJECT_SOURCE_DIR}/executor")
endfunction()

set(settings ${src}/base/settings.c ${src}/base/parse.c)
set(sockets ${src}/base/wait_limits.c ${src}/boot/listener.c ${src}/boot/wait.c
  ${src}/socket/challenge.c ${src}/socket/socket.c ${src}/socket/key.c
  ${src}/socket/address.c ${src}/socket/interfaces.c)
file(GLOB rewriter CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/executor/rewriter/*.cpp")
list(FILTER rewriter EXCLUDE REGEX "/main\\.cpp$")

ferry_fuzzer(settings HARNESS settings.c fuzz.c SOURCES ${settings} RUNS 5000)
ferry_fuzzer(unique_id HARNESS unique_id.c fuzz.c
  SOURCES ${src}/boot/unique_id.c ${sockets} ${settings})
ferry_fuzzer(wire_up HARNESS wire_up.c fuzz.c RUNS 10000 WRAP listener_accept listener_connect poll
  SOURCES ${src}/boot/same_config.c ${src}/boot/layout.c ${src}/boot/rendezvous.c ${src}/boot/tree.c
          ${src}/base/pe_list.c ${src}/boot/quota.c ${src}/boot/unique_id.c ${sockets} ${settings})
ferry_fuzzer(rewrite HARNESS rewrite.cpp SOURCES ${rewriter} RUNS 3000)

file(GLOB sockets_of_links CONFIGURE_DEPENDS "${src}/net/connect/*.c" "${src}/net/tcp/*.c")
set(rdma batch endpoint initiator link packet target transfer)
list(TRANSFORM rdma REPLACE ".+" "${src}/net/rdma/\\0.c")

ferry_fuzzer(handshake HARNESS handshake.c fuzz.c RUNS 5000
  WRAP accept4 connect random_fill socket socket_listen tcp_receive
  SOURCES ${src}/net/endpoint.c ${sockets_of_links} ${sockets} ${settings})
ferry_fuzzer(tcp_records HARNESS tcp_records.c network.c fuzz.c WRAP recv recvmsg send sendmsg
  SOURCES ${src}/net/tcp/loans.c ${src}/net/tcp/receive.c ${src}/net/tcp/region.c ${src}/net/tcp/send.c)
ferry_fuzzer(node_cells HARNESS node_cells.c network.c fuzz.c SOURCES ${src}/net/node/receive.c)
ferry_fuzzer(requests HARNESS requests.c fuzz.c RUNS 200000
  SOURCES ${src}/proxy/serve.c ${src}/base/strided.c)
ferry_fuzzer(rdma_packets HARNESS rdma_packets.c network.c fuzz.c SOURCES ${rdma} ${src}/socket/key.c)
