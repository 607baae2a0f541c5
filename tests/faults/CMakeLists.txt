# fault_test(NAME [CASES] SOURCES FILE... [LIBRARIES TARGET...] [WRAP FUNCTION...] [ENV A=B...])
# A program that forks its jobs. The runtime's calls of a wrapped function go to __wrap_FUNCTION.
# With CASES, its sources define JOB_CASEs, and all of them are run.
function(fault_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "CASES" "" "SOURCES;LIBRARIES;WRAP;ENV")
  set(choice)
  if(ARG_CASES)
    list(APPEND ARG_SOURCES main.c ../support/cases.c)
    set(choice all)
  endif()
  ferry_test_program(faults_${name} INTERNAL forked_job.c ${ARG_SOURCES})
  target_link_libraries(faults_${name} PRIVATE ${ARG_LIBRARIES})
  list(TRANSFORM ARG_WRAP PREPEND LINKER:--wrap=)
  target_link_options(faults_${name} PRIVATE ${ARG_WRAP})
  add_test(NAME faults.${name} COMMAND bash -c [[source "$0" && exec "$@"]]
    "${PROJECT_SOURCE_DIR}/tests/support/environment.sh" $<TARGET_FILE:faults_${name}> ${choice})
  _ferry_test_properties(faults.${name} "" "" "${ARG_ENV}")
  if(sweep.c IN_LIST ARG_SOURCES)
    list(APPEND ARG_ENV ${no_caches})
    add_test(NAME faults.${name}_restarts COMMAND bash -c [[source "$0" && exec "$@"]]
      "${PROJECT_SOURCE_DIR}/tests/support/environment.sh" $<TARGET_FILE:faults_${name}> restarts)
    _ferry_test_properties(faults.${name}_restarts "" slow "${ARG_ENV}")
  endif()
endfunction()

# store.c counts a process's memory, which the C library would otherwise keep in its caches.
set(no_caches GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0)
if(FERRY_SANITIZE)
  set_property(SOURCE store.c PROPERTY COMPILE_DEFINITIONS SANITIZED)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libc.c)
file(STRINGS libc.c libc REGEX "^WRAP")
list(TRANSFORM libc REPLACE "^WRAP\\([^,]*, ([a-z0-9_]*),.*" "\\1")
fault_test(system SOURCES sweep.c store.c faults.c system.c libc.c LIBRARIES ferry_cpu WRAP ${libc})

fault_test(host CASES SOURCES refusals.c calls.c ending.c executor.c hangs.c machine.c nvshmem.c
  records.c rings.c sockets.c wire_up.c LIBRARIES ferry_cpu
  WRAP boot_allgather connect dlopen fmemopen fopen getaddrinfo getsockopt hang_query_ask open
       progress_try_lock pthread_create recv ring_close send socket syscall write)
target_include_directories(faults_host PRIVATE "${FERRY_INCLUDE_DIR}/ferry/cpu")
set_target_properties(faults_host PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(faults_host ferry_cpu_kernels)
if(FERRY_WITH_HWLOC)
  target_sources(faults_host PRIVATE topology.c)
  target_compile_definitions(faults_host PRIVATE
    MACHINE_XML="${PROJECT_SOURCE_DIR}/tests/boot/machine.xml")
  target_link_options(faults_host PRIVATE LINKER:--wrap=dlsym)
endif()

fault_test(restart CASES SOURCES restart.c store.c WRAP tree_exchange ENV ${no_caches})

# In a network of its own, where unique IDs name TCP ports.
add_test(NAME faults.restart_over_tcp COMMAND "${PROJECT_SOURCE_DIR}/tests/cluster/rigs/nodes"
  $<TARGET_FILE:faults_restart> sizes_and_numbers_change bad_setting "pe_*")
_ferry_test_properties(faults.restart_over_tcp "" slow FERRY_TCP_INTERFACE=)

fault_test(transports CASES SOURCES transports.c)

fault_test(driver CASES SOURCES driver.c LIBRARIES standin_cuda WRAP dlopen dlsym steps_fatbin
  ENV "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:standin_cuda>")
add_dependencies(faults_driver standin_gdrcopy standin_nvml)

if(FERRY_WITH_PMIX)
  fault_test(launcher CASES SOURCES launcher.c WRAP dlsym awake_next_sleep getifaddrs)
endif()
if(FERRY_WITH_VERBS)
  fault_test(verbs SOURCES sweep.c store.c faults.c verbs.c LIBRARIES mock_verbs)
  fault_test(nics CASES SOURCES nics.c LIBRARIES mock_verbs WRAP mlock2 eventfd glob mmap)
endif()
if(FERRY_WITH_OFI)
  fault_test(fabric SOURCES sweep.c store.c faults.c fabric.c WRAP dlsym ofi_choose
    ENV FI_PROVIDER=tcp FI_TCP_IFACE=lo FI_UNIVERSE_SIZE=4 FI_OFI_RXM_TX_SIZE=32 FI_OFI_RXM_RX_SIZE=32
        FI_OFI_RXM_MSG_TX_SIZE=32 FI_OFI_RXM_MSG_RX_SIZE=32 FI_OFI_RXM_BUFFER_SIZE=1024)
endif()
