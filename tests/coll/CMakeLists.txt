ferry_test_program(coll_test ../support/cases.c
  main.c model.c moving.c reducing.c floats.c constants.c teams.c barriers.c mistakes.c)
ferry_test_program(coll_internal internal.c ../proxy/sleeps.c ../support/cases.c INTERNAL)
ferry_test_program(coll_giving_up giving_up.c INTERNAL)
ferry_unit_test(narrow narrow_unit.c)

# coll_case(NAME NODES ARG...): a case of coll_test. NODES that begin with "indirect" map no PE,
# and those that begin with "chaos" have a network that delays and reorders.
function(coll_case name nodes)
  string(REGEX REPLACE "[,:]" "_" label "${nodes}")
  set(environment)
  if(nodes MATCHES "^indirect(.*)")
    set(nodes ${CMAKE_MATCH_1})
    set(environment ENV FERRY_DIRECT=0)
  elseif(nodes MATCHES "^chaos(.*)")
    set(nodes ${CMAKE_MATCH_1})
    set(environment ENV FERRY_TEST_NET=chaos,atomics "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}")
  endif()
  ferry_job_test(coll.${name}.${label} NODES ${nodes} ${environment}
    COMMAND $<TARGET_FILE:coll_test> ${ARGN})
endfunction()

set(seed 0)
foreach(nodes 1 2 1,1 1,2 indirect4 5 3,3:cyclic 1,2,4 1,1,2,1,3:cyclic 2,3,4:cyclic)
  math(EXPR seed "${seed} + 1")
  coll_case(model ${nodes} model ${seed} 1000)
endforeach()
foreach(nodes 3 4 7 8 9 indirect1 indirect3 indirect6 indirect7 indirect9 4,4 1,8 2,1,2,1,2,1:cyclic)
  math(EXPR seed "${seed} + 1")
  coll_case(model_long ${nodes} model ${seed} 4000 LABELS slow)
endforeach()
coll_case(model chaos1,1,1 model 101 500)
coll_case(model 1,1,1,1,1 model 102 1000)
coll_case(model chaos1,2,1,1 model 100 500)
coll_case(barriers chaos1,1,2 barriers 1000 0)
coll_case(model_long chaos3,2 model 2 1000 LABELS slow)
coll_case(threads 2,1 threads 1 40 LABELS threads)
coll_case(threads 3 threads 2 40 LABELS threads)

foreach(nodes 3 1,4,2:cyclic)
  coll_case(arithmetic ${nodes} arithmetic_*)
endforeach()
coll_case(arithmetic indirect6 arithmetic_* LABELS slow)
foreach(nodes 1 3 2,1,2:cyclic)
  coll_case(constants ${nodes} constants)
endforeach()
foreach(nodes 1 3,2:cyclic)
  coll_case(teams ${nodes} teams_*)
endforeach()

foreach(nodes 2 indirect3 11 1,2,3:cyclic)
  coll_case(barriers ${nodes} barriers 10000 0)
endforeach()
coll_case(barriers_beside_load 2,2 barriers 10000 2)
coll_case(barriers_beside_load 2 barriers 10000 2)
coll_case(barriers 10,3 barriers 10000 0 LABELS slow)

foreach(nodes 3 1,2,3)
  string(REPLACE "," "_" label ${nodes})
  ferry_job_test(coll.kernel_barriers.${label} NODES ${nodes}
    COMMAND $<TARGET_FILE:coll_internal> kernel_barriers)
endforeach()
ferry_job_test(coll.barrier_flush NODES 2,1 ENV FERRY_TRANSPORT=tcp
  COMMAND $<TARGET_FILE:coll_internal> barrier_flush)

# Only signals wake the proxies here: a node peer's, and those that reach another proxy of the PE.
function(untimed_barriers name nodes)
  ferry_job_test(coll.untimed_barriers.${name} NODES ${nodes} LABELS threads TIMEOUT 120
    ENV FERRY_PROXY_POLL_TIME=0 FERRY_TRANSPORT=tcp ${ARGN}
    COMMAND $<TARGET_FILE:coll_internal> untimed_barriers)
endfunction()
untimed_barriers(one_node 3)
untimed_barriers(tree 1,2,3)
untimed_barriers(two_proxies 1,1 FERRY_PROXIES=2)

ferry_job_test(coll.counter NODES 3
  COMMAND $<TARGET_FILE:coll_internal> tagged_barriers counter_outlives_team slots_are_left_zeroed)
ferry_job_test(coll.slots NODES 2,1 COMMAND $<TARGET_FILE:coll_internal> slots_are_left_zeroed)

function(coll_message_count name nodes)
  ferry_job_test(coll.messages.${name} NODES ${nodes}
    COMMAND $<TARGET_FILE:coll_internal> messages ${ARGN})
endfunction()
coll_message_count(4 4 ENV FERRY_DIRECT=0)
coll_message_count(4_nodes 1,1,1,1)
coll_message_count(16 16 ENV FERRY_DIRECT=0)
coll_message_count(16_on_4_nodes 4,4,4,4:cyclic)
coll_message_count(64 64 ENV FERRY_DIRECT=0 LABELS slow)
coll_message_count(64_on_8_nodes 8,8,8,8,8,8,8,8 LABELS slow)

foreach(nodes 1,1,1,1,1 2,2,2)
  string(REPLACE "," "_" label ${nodes})
  ferry_job_test(coll.messages.hub_${label} NODES ${nodes}
    COMMAND $<TARGET_FILE:coll_internal> hub_messages)
endforeach()

# coll_fatal(NAME NODES MESSAGE ARG...): the mistake ends the job.
function(coll_fatal name nodes message)
  ferry_job_test(coll.mistake.${name} NODES ${nodes} STATUS 1
    FAILS_WITH "^ferry: PE [0-9]+: ${message}" COMMAND $<TARGET_FILE:coll_test> mistake_${name} ${ARGN})
endfunction()
# The same, and where errors return it has that outcome (support/returned.h).
function(coll_mistake_with outcome name nodes message)
  coll_fatal(${name} ${nodes} "${message}" ${ARGN})
  ferry_job_test(coll.mistake.${name}.returns NODES ${nodes} PRINTS "^returned: ${message}"
    COMMAND $<TARGET_FILE:coll_test> mistake_${name} ${outcome} ${ARGN})
endfunction()
function(coll_mistake name nodes message)
  coll_mistake_with(refused ${name} ${nodes} "${message}" ${ARGN})
endfunction()
coll_mistake(invalid_team 1 "shmem_long_sum_reduce: the team is SHMEM_TEAM_INVALID")
coll_mistake(destroyed_team 1 "shmem_team_sync: 0x[0-9a-f]+ is not a team .* destroyed")
coll_mistake(destroy_world 1 "shmem_team_destroy: SHMEM_TEAM_WORLD is predefined")
coll_mistake_with(disagreed different_splits 2
  "shmem_team_split_strided: start, stride and size differ")
coll_mistake(missing_config 1 "shmem_team_split_strided: the configuration is NULL")
coll_mistake(bad_root 2 "shmem_long_broadcast: root 2 is out of range .0[.][.]1.")
coll_mistake(not_symmetric 1 "shmem_long_max_reduce: .*not.* symmetric")
coll_mistake(overlap 1 "shmem_long_sum_reduce: dest .* overlaps source .* or the same")
coll_mistake(uneven_overlap 2 "shmemx_alltoallmem_uneven: a block of dest .* overlaps one of source")
coll_mistake(const_dest 1 "shmem_long_sum_reduce: .* it is a const object")
coll_mistake(bad_stride 1 "shmem_long_alltoalls: the strides are 0 and 1")
coll_mistake(huge_count 1 "shmem_long_sum_inscan: .* overflow size_t")
coll_mistake(negative_count 1 "shmem_long_sum_to_all: nreduce is -1")
coll_mistake(bad_set 2 "shmem_barrier: PE_start 0, logPE_stride 1 and PE_size 2 are no set")
coll_mistake(outside_set 2 "shmem_barrier: this PE is not in the active set")
coll_mistake_with(disagreed short_dest 2 "shmem_long_collect: 32 bytes at .* past the end of their block"
  ENV FERRY_CHECK=1)
coll_mistake_with(disagreed uneven_sizes 2
  "shmemx_alltoallmem_uneven: .* 16 bytes to PE 1, which expects 8")
coll_mistake(after_finalize 1 "shmem_barrier_all: called after shmem_finalize")
coll_fatal(absent 2,2 "shmem_barrier_all: waited .* for PEs 1-3 to reach this call"
  ENV FERRY_TIMEOUT=2)
coll_fatal(one_absent 1,1,2 "shmem_long_broadcast: waited .* for PE 2 to reach this call"
  ENV FERRY_TIMEOUT=2)
coll_mistake_with(hung different_collectives 2
  "shmem_.*every PE has entered a collective: is it the same"
  ENV FERRY_TIMEOUT=2)

function(coll_difference what nodes message)
  coll_mistake_with(disagreed different_${what} ${nodes} "${message}" ENV FERRY_CHECK=1)
endfunction()
coll_difference(kinds 2,1 "shmem_(long_broadcast|barrier_all): PE [12] is in shmem_[a-z_]+ instead")
coll_difference(roots 3 "shmem_long_broadcast: the root is [01] here, but [01] on PE [12]")
coll_difference(types 1,1 "shmem_(long|double)_sum_reduce: PE [01] is in shmem_(long|double)_sum")
coll_difference(operations 2 "shmem_long_(sum|max)_reduce: PE [01] is in shmem_long_(sum|max)")
coll_difference(counts 1,2 "shmem_long_fcollect: the count comes to (0|16) bytes here, but (0|16) on")
coll_difference(counts_in_set 2 "shmem_long_sum_to_all: the count comes to (8|16) bytes here")
coll_difference(strides 2 "shmem_long_alltoalls: the strides are 1 and [12] here, but 1 and [12] on")
ferry_job_test(coll.checked NODES 1,3:cyclic ENV FERRY_CHECK=1
  COMMAND $<TARGET_FILE:coll_test> model 200 500)

ferry_job_test(coll.mistake.device_memory NODES 1 COMMAND $<TARGET_FILE:coll_internal> device_memory
  FAILS_WITH "shmem_long_sum_reduce: 0x[0-9a-f]+ is in device memory")

# shmemx_collective and its background forms.
ferry_test_program(coll_general ../support/cases.c main.c general.c general_model.c
  general_mistakes.c INTERNAL)
target_link_libraries(coll_general PRIVATE net_wrapper)
function(general_case name nodes)
  string(REGEX REPLACE "[,:]" "_" label "${nodes}")
  ferry_job_test(coll.general.${name}.${label} NODES ${nodes}
    COMMAND $<TARGET_FILE:coll_general> general_${ARGN})
endfunction()

foreach(nodes 1 2 1,1 3 1,2,2:cyclic)
  math(EXPR seed "${seed} + 1")
  general_case(model ${nodes} model ${seed} 200 LABELS memory)
endforeach()
foreach(nodes 2 1,1 1,2 1,1,1 5 8 1,1,1,1,1 4,4 11 1,1,1,1,1,1,1,1,1 3,9,8:cyclic)
  math(EXPR seed "${seed} + 1")
  general_case(model_long ${nodes} model ${seed} 1500 LABELS slow)
endforeach()
general_case(model 4,5 model 4 80 LABELS memory)
general_case(model_indirect 3 model 1 100 ENV FERRY_DIRECT=0)
general_case(model_checked 1,2 model 2 100 ENV FERRY_CHECK=1)
general_case(model_chaos 1,2,1 model 3 34
  ENV FERRY_TEST_NET=chaos,atomics SHMEM_DEBUG=1 PRINTS "test transport: chaos")
general_case(model_packs 2,3,4 model 7 200 ENV FERRY_TEST_NET=chaos,packs LABELS slow)
foreach(nodes 3 1,2)
  general_case(threads ${nodes} threads 1 8 LABELS threads)
  general_case(abort ${nodes} abort 1 LABELS threads)
  foreach(name threads_share_a_team background_needs_no_call other_calls_wait_for_the_background
          wait_is_resumed timeout_ends_every_request later_call_keeps_its_timeout)
    general_case(${name} ${nodes} ${name} LABELS threads)
  endforeach()
endforeach()
general_case(same_timeout 2 same_timeout_ends_the_request ENV FERRY_CHECK=1)
general_case(global_exit 2 global_exit_ends_a_wait ENV FERRY_CHECK=1 PRINTS "the next handler runs")
foreach(nodes 2 5 3,1,2:cyclic 4,5)
  general_case(same_bits ${nodes} same_bits)
endforeach()
foreach(nodes 2 1,2)
  general_case(no_staging ${nodes} symmetric_arrays_take_no_staging)
endforeach()
foreach(name barrier_completes_puts float8_of_every_pair refusals forked_child)
  general_case(${name} 1,1 ${name})
endforeach()
foreach(what kind type op root count block)
  general_case(different_${what} 1,2 disagreement ${what})
endforeach()
general_case(different_count 9 disagreement count)
general_case(different_op 4,5 disagreement op)
general_case(disagreement_ends_the_job 2 disagreement_ends_the_job op STATUS 1 FAILS_WITH
  "shmemx_collective: the members disagree: this PE is in SHMEMX_REDUCE of SHMEMX_INT32 by SHMEMX_(SUM|PROD) at root 0, but another in")

# coll_giving_up(NAME NODES FORM QUITTER LATE COUNT...)
function(coll_giving_up name nodes form)
  ferry_job_test(coll.giving_up.${form}.${name} NODES ${nodes} ENV FERRYRUN_LAUNCHER=none
    COMMAND $<TARGET_FILE:coll_giving_up> ${form} ${ARGN})
endfunction()
coll_giving_up(quick 3 typed 1 0 3 20000)
foreach(form typed general private)
  coll_giving_up(mapped 3 ${form} 0 2 3 20000 LABELS slow)
  coll_giving_up(nodes 2,2 ${form} 0 3 3 20000 LABELS slow)
  coll_giving_up(hub 1,1,1 ${form} 0 2 3 20000 LABELS slow)
endforeach()
coll_giving_up(last_quits 3 typed 2 0 3 20000 LABELS slow)
coll_giving_up(tree 9 typed 1 0 3 20000 LABELS slow)
coll_giving_up(uneven_nodes 1,2,2:cyclic typed 3 4 3 20000 LABELS slow)
