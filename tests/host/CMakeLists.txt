ferry_test_program(host_test main.c ../support/cases.c context.c errors.c memory.c misuse.c pages.c rma.c setup.c
                   sync.c threads.c typed.c typed.cpp)
# These expand to thousands of calls, and only the library's side of them is under test.
set_source_files_properties(typed.c typed.cpp PROPERTIES COMPILE_OPTIONS "-O0;-g0;-fno-sanitize=all")
set(program $<TARGET_FILE:host_test>)

# tests/boot covers the launchers. Without one a job starts, and fails, several times faster.
set(no_launcher FERRYRUN_LAUNCHER=none)

# host_on_each_path(NAME COMMAND... [LABELS L...]): on mapped PEs, on uneven nodes, and with no PE
# mapped.
function(host_on_each_path name)
  ferry_job_test(host.${name}.mapped NODES 3 ENV ${no_launcher} COMMAND ${ARGN})
  ferry_job_test(host.${name}.nodes NODES 1,3 ENV ${no_launcher} COMMAND ${ARGN})
  ferry_job_test(host.${name}.indirect NODES 3 ENV ${no_launcher} FERRY_DIRECT=0 COMMAND ${ARGN})
endfunction()

foreach(family typed rma sync lock context memory setup)
  host_on_each_path(${family} ${program} ${family}_*)
endforeach()
host_on_each_path(threads ${program} threads_* LABELS threads)
ferry_job_test(host.overloads NODES 2,1 COMMAND ${program} overloads_*)
ferry_job_test(host.one_pe NODES 1 ENV ${no_launcher}
               COMMAND ${program} typed_* rma_* sync_* lock_* context_* memory_* setup_*)
ferry_job_test(host.setup.launcher NODES 1,2 COMMAND ${program} setup_*)
foreach(nodes 2 2,3 1,2,3:cyclic 7 3,5 2,3,4)
  ferry_job_test(host.memory_model.${nodes} NODES ${nodes} ENV ${no_launcher} LABELS slow
                 COMMAND ${program} memory_model lock_* sync_waits_on_sets)
endforeach()

# No NIC may hold the pages.
ferry_job_test(host.pages NODES 1,2 ENV ${no_launcher} FERRY_TRANSPORT=tcp
               COMMAND ${program} pages_*)
ferry_job_test(host.pages.checked NODES 1 ENV ${no_launcher} FERRY_CHECK=1
               COMMAND ${program} pages_of_a_large_block_are_released)
# Sanitizers reserve address space as they go.
if(NOT FERRY_SANITIZE)
  ferry_job_test(host.small_address_space.fixed NODES 2,1 ENV ${no_launcher} FERRY_TRANSPORT=tcp
                 SHMEM_SYMMETRIC_SIZE=1M COMMAND ${program} small_address_space)
  ferry_job_test(host.small_address_space.growing NODES 2 ENV ${no_launcher}
                 COMMAND ${program} small_address_space)
endif()

ferry_job_test(host.without_gpu NODES 2 ENV CUDA_VISIBLE_DEVICES=-1 COMMAND ${program} without_gpu)
ferry_job_test(host.start_pes NODES 1,2 PRINTS "finalized at exit" COMMAND ${program} start_pes)
ferry_job_test(host.start_pes_then_finalize NODES 1,2 ENV ${no_launcher}
  COMMAND ${program} start_pes_then_finalize)
# At the child's exit, LeakSanitizer takes locks of its own that a thread may have held at the fork.
ferry_job_test(host.start_pes_then_fork NODES 1,2 ENV ${no_launcher} ASAN_OPTIONS=detect_leaks=0
  COMMAND ${program} start_pes_then_fork)

function(host_exits case status output)
  ferry_job_test(host.${case} NODES 1,2 STATUS ${status} PRINTS "${output}"
                 COMMAND ${program} ${case})
endfunction()

host_exits(start_pes_then_fail 3 "giving up")
host_exits(global_exit_0 0 "left in the buffer")
host_exits(global_exit_5 5 "left in the buffer")

# host_misuse(CASE MESSAGE [OUTCOME WORD] [VARIABLE=VALUE...]): it ends the job, and where errors
# return has that outcome (support/returned.h), by default "refused".
function(host_misuse case message)
  cmake_parse_arguments(PARSE_ARGV 2 ARG "" OUTCOME "")
  if(NOT ARG_OUTCOME)
    set(ARG_OUTCOME refused)
  endif()
  set(job NODES 2 ENV ${no_launcher} ${ARG_UNPARSED_ARGUMENTS})
  ferry_job_test(host.misuse.${case} ${job} STATUS 1
                 FAILS_WITH "^ferry: (PE [01]: )?${message}" COMMAND ${program} misuse_${case})
  ferry_job_test(host.misuse.${case}.returns ${job} PRINTS "^returned: ${message}"
                 COMMAND ${program} misuse_${case}=${ARG_OUTCOME})
endfunction()

host_on_each_path(errors ${program} errors_change_nothing errors_of_one_member
                  errors_of_waits_are_resumed errors_in_failed_job)
ferry_job_test(host.errors.checked NODES 3 ENV ${no_launcher} FERRY_CHECK=1
               COMMAND ${program} errors_of_one_member)
ferry_job_test(host.errors.unread NODES 1 ENV ${no_launcher} COMMAND ${program} errors_unread
               PRINTS "has not asked shmemx_error. the last was shmem_signal_fetch: .*a test")

set(address "0x[0-9a-f]+")
host_misuse(put_before_init "shmem_long_p: called before shmem_init")
host_misuse(query_before_init "shmem_my_pe: called before shmem_init")
host_misuse(malloc_before_init "shmem_malloc: called before shmem_init")
host_misuse(wait_before_init "shmem_long_wait_until: called before shmem_init")
host_misuse(quiet_after_finalize "shmem_quiet: called after shmem_finalize")
host_misuse(context_after_finalize "shmem_ctx_long_g: called after shmem_finalize")
host_misuse(finalize_twice "shmem_finalize: called after shmem_finalize")
host_misuse(thread_level "shmem_init_thread: 7 is not a thread level")
host_misuse(pe_too_high "shmem_long_p: PE 9 is out of range .0\\.\\.1.")
host_misuse(pe_negative "shmem_long_atomic_fetch_add: PE -1 is out of range")
host_misuse(pe_outside_team "shmem_ctx_long_p: PE 1 is out of range .0\\.\\.0.")
host_misuse(pe_in_quiet "shmem_pe_quiet: PE 4 is out of range")
host_misuse(put_to_stack "shmem_long_put: address ${address} is not symmetric")
host_misuse(get_from_malloc "shmem_getmem: address ${address} is not symmetric")
host_misuse(put_to_constant "shmem_long_p: .*const")
host_misuse(wait_on_stack "shmem_int_wait_until: address ${address} is not symmetric")
host_misuse(signal_on_stack "shmem_putmem_signal: address ${address} is not symmetric")
host_misuse(past_heap "shmem_putmem: .* run past the end of the host heap")
host_misuse(past_static_data "shmem_long_iget: .* run past the end of the program's static data")
host_misuse(null_source "shmem_long_put: source is NULL")
host_misuse(null_fetch "shmem_long_atomic_fetch_nbi: fetch is NULL")
host_misuse(count_overflow "shmem_long_put: [0-9]+ elements of 8 bytes overflow")
host_misuse(stride_overflow "shmem_long_iput: 2 blocks at a stride of [0-9]+ overflow")
host_misuse(blocks_overlap "shmem_long_ibput: the stride of dest is 1, .* at least 2")
host_misuse(misaligned_atomic "shmem_int_atomic_add: ${address} is not aligned to 4 bytes")
host_misuse(misaligned_wait "shmem_long_test: ${address} is not aligned to 8 bytes")
host_misuse(comparison "shmem_long_wait_until: 8 is not a comparison")
host_misuse(signal_operator "shmem_long_put_signal: 2 is not a signal operator")
host_misuse(invalid_context "shmem_ctx_long_p: the context is SHMEM_CTX_INVALID")
host_misuse(destroyed_context "shmem_ctx_quiet: ${address} is not a host context")
host_misuse(destroyed_team "shmem_ctx_long_g: ${address} is not a host context")
host_misuse(destroy_default "shmem_ctx_destroy: SHMEM_CTX_DEFAULT cannot be destroyed")
host_misuse(alignment "shmem_align: the alignment 24 is not a power of two")
foreach(case free_of_static free_of_middle free_twice)
  host_misuse(${case} "shmem_free: ${address} is not a block of the host heap")
endforeach()
host_misuse(realloc_of_malloc "shmem_realloc: ${address} is not a block of the host heap")
host_misuse(sizes_differ "shmem_malloc: this PE allocates [89] bytes .* but PE [01] allocates [89] "
            OUTCOME disagreed)
host_misuse(new_sizes_differ "shmem_realloc: this PE resizes .* to 1[67] bytes, but PE [01] resizes"
            OUTCOME disagreed)
host_misuse(frees_differ "shmem_free: this PE frees the block at offset [0-9]+ .* but PE [01] frees"
            OUTCOME disagreed)
host_misuse(lock_twice "shmem_set_lock: this PE already holds")
host_misuse(lock_not_held "shmem_clear_lock: this PE does not hold the lock")
host_misuse(lock_not_zero "shmem_set_lock: the lock at ${address} was not 0")
host_misuse(endless_wait "shmem_long_wait_until: .*the word at ${address}, which is -7, to be >= 3"
            OUTCOME hung FERRY_TIMEOUT=0.2)
host_misuse(endless_wait_all "shmem_long_wait_until_all: .*word 1 of the 4 .* is 0, to be == 1"
            OUTCOME hung FERRY_TIMEOUT=0.2)

function(host_overrun case call length size)
  host_misuse(${case} "${call}: ${length} bytes at ${address} run past the end of their block, which is ${size} bytes"
              FERRY_CHECK=1)
endfunction()

host_overrun(put_past_block shmem_long_put 32 24)
host_overrun(element_after_block shmem_long_p 8 64)
host_overrun(atomic_after_block shmem_long_atomic_inc 8 24)
host_overrun(get_past_local_block shmem_long_get 32 24)
host_overrun(strided_past_block shmem_long_iput 72 64)
host_overrun(past_shrunk_block shmem_long_g 8 8)
host_overrun(collect_past_block shmem_long_fcollect 64 56)
host_misuse(outside_any_block "shmem_long_g: address ${address} is in no block of the host heap"
            FERRY_CHECK=1)
set(freed "address ${address} is in the block of 64 bytes at ${address}, which has been freed")
host_misuse(get_after_free "shmem_long_g: ${freed}" FERRY_CHECK=1)
host_misuse(get_after_many_frees "shmem_long_g: ${freed}" FERRY_CHECK=1)
host_misuse(put_from_freed "shmem_long_put_signal: ${freed}" FERRY_CHECK=1)
host_misuse(wait_after_free "shmem_long_test: ${freed}" FERRY_CHECK=1)
host_misuse(use_after_realloc "shmem_long_p: ${freed}" FERRY_CHECK=1)
host_misuse(free_after_reuse "shmem_free: ${address} is not a block of the host heap" FERRY_CHECK=1)
# Correct programs draw no complaint.
ferry_job_test(host.checked NODES 1,2 ENV ${no_launcher} FERRY_CHECK=1
               COMMAND ${program} typed_* rma_* sync_* lock_* context_* memory_* setup_*)
ferry_job_test(host.threads.checked NODES 1,2 ENV ${no_launcher} FERRY_CHECK=1 LABELS threads
               COMMAND ${program} threads_*)

# host_static_data(NAME FLAG...): static data in a program built with the flags.
function(host_static_data name)
  ferry_test_program(host_static_${name} main.c ../support/cases.c static_data.c)
  set_target_properties(host_static_${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(host_static_${name} PRIVATE ${ARGN})
  target_link_options(host_static_${name} PRIVATE ${ARGN} LINKER:-z,relro)
  set(program $<TARGET_FILE:host_static_${name}>)
  ferry_job_test(host.static.${name} NODES 1,2 ENV ${no_launcher} COMMAND ${program} static_*)
  ferry_job_test(host.static.${name}.guard_page NODES 2 ENV ${no_launcher}
                 COMMAND ${program} guard_page)
endfunction()

host_static_data(pie -fPIE)
target_link_options(host_static_pie PRIVATE -pie LINKER:-z,now)
host_static_data(fixed -fno-PIE)
target_link_options(host_static_fixed PRIVATE -no-pie LINKER:-z,lazy)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Several data segments, with gaps between them.
  host_static_data(medium -fPIE -mcmodel=medium)
  target_link_options(host_static_medium PRIVATE -pie LINKER:-z,max-page-size=0x200000)
endif()
ferry_job_test(host.static.indirect NODES 2 ENV FERRY_DIRECT=0
               COMMAND $<TARGET_FILE:host_static_pie> static_*)
ferry_job_test(host.static.launcher NODES 2 COMMAND $<TARGET_FILE:host_static_pie> static_*)

foreach(check names headers macros generics wrappers)
  add_test(NAME host.${check} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/check-tools"
           "${PROJECT_BINARY_DIR}/libexec/ferry/osh" ${check})
  _ferry_test_properties(host.${check} "" ""
                         "SHMEM_CC=${CMAKE_C_COMPILER};SHMEM_CXX=${CMAKE_CXX_COMPILER}")
endforeach()
