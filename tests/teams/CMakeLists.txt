ferry_test_program(teams_test ../coll/main.c ../support/cases.c create.c errors.c messages.c)

# teams_case(NAME NODES CASE [the options of ferry_job_test])
function(teams_case name nodes case)
  ferry_job_test(teams.${name} NODES ${nodes} COMMAND $<TARGET_FILE:teams_test> ${case} ${ARGN})
endfunction()

teams_case(create.one_pe 1 create_*)
teams_case(create.mapped 3 create_*)
teams_case(create.nodes 1,3,2:cyclic create_*)
teams_case(spare_slots 2,1,2:cyclic spare_slots LABELS memory)
teams_case(threads.mapped 3 threads LABELS threads)
teams_case(threads.nodes 2,1 threads LABELS threads)
teams_case(thousands.mapped 2 thousands)
teams_case(thousands.nodes 2,1 thousands LABELS slow)
teams_case(few_slots 2,1 few_slots)
teams_case(messages.one_pe 1 messages_*)
teams_case(messages.nodes 2,1 messages_* ENV FERRY_MESSAGE_CHECKSUM=1)
teams_case(messages.tcp 1,1 messages_*)
teams_case(errors 2 errors_* LABELS threads)
foreach(case lists_differ splits_differ ends_requests member_is_absent)
  teams_case(failure.${case}.mapped 2 failure_${case})
  teams_case(failure.${case}.nodes 1,1 failure_${case} LABELS threads)
endforeach()
teams_case(failure.sender_has_finalized 1,1 failure_sender_has_finalized)

ferry_cuda_program(teams_gpu PTX SOURCES gpu.cu ../coll/main.c ../support/cases.c
  INCLUDES "${PROJECT_SOURCE_DIR}/tests")
add_dependencies(teams_gpu ferry_cpu_kernels)
set(gpu "${CMAKE_CURRENT_BINARY_DIR}/teams_gpu")
ferry_job_test(teams.gpu.mapped NODES 3 COMMAND "${gpu}" gpu_*)
ferry_job_test(teams.gpu.nodes NODES 1,3:cyclic COMMAND "${gpu}" gpu_* ENV FERRY_CPU_SEED=1)
foreach(case finalizing_with_stream finalizing_with_graph)
  ferry_job_test(teams.gpu.${case} NODES 1,1 COMMAND "${gpu}" ${case} LABELS slow)
endforeach()
if(FERRY_WITH_RUNNER)
  ferry_job_test(teams.gpu.ptx NODES 2,1 COMMAND "${gpu}_ptx" gpu_* LABELS slow)
endif()
# From 65 members on, a late team takes several slots.
ferry_job_test(teams.gpu.many_pes NODES 33,32 COMMAND "${gpu}" wide_teams LABELS slow)

# libfabric pins what it registers, so the spare slots are relayed.
if(FERRY_WITH_OFI)
  set(ofi FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo)
  teams_case(thousands.ofi 2,1 thousands LABELS slow ENV ${ofi})
  # Its mock of EFA keeps no order.
  teams_case(spare_slots.efa 1,2 spare_slots LABELS slow ENV ${ofi} FERRY_OFI_RAILS=3
             FERRY_TEST_FABRIC=efa,devices=3 "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_fabric>")
endif()
