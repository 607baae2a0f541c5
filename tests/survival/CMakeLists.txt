# Jobs that fail while their errors return.
ferry_test_program(survival_job INTERNAL aborts.c deaths.c limits.c survivor.c ../support/cases.c)

# survival(NAME CASE LABELS [VARIABLE=VALUE...]): runs under the command `rig`, if that is set.
function(survival name case labels)
  add_test(NAME survival.${name} COMMAND ${rig} "${CMAKE_CURRENT_SOURCE_DIR}/scenarios" ${case}
           $<TARGET_FILE:survival_job> "${FERRY_BIN_DIR}/ferryrun")
  _ferry_test_properties(survival.${name} "" "job;${labels}" "${ARGN}")
endfunction()

foreach(case deaths limits in_flight aborts mixed_modes global_exits)
  survival(${case} ${case} threads)
endforeach()
survival(children children "")
foreach(case every_death deep_tree suspension watchdog early_finalize transfers)
  survival(${case} ${case} slow)
endforeach()
if(NOT FERRY_SANITIZE)
  survival(unmapped_source unmapped_source "")
endif()

if(FERRY_WITH_OFI)
  # Only some runs close a connection in the middle of a read.
  set(on_tcp FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo "FERRY_TEST_LAYOUTS=1 1 1 1 1 1")
  survival(ofi.in_flight in_flight slow ${on_tcp})
  survival(ofi.transfers transfers slow ${on_tcp})
endif()

if(TARGET mock_fabric)
  add_dependencies(survival_job mock_fabric)
  foreach(fabric efa cxi)
    set(on_mock FERRY_TRANSPORT=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo FERRY_TEST_LAYOUTS=1
      FERRY_TEST_FABRIC=${fabric},devices=2 "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_fabric>")
    survival(${fabric}.idle_links idle_links "" ${on_mock})
    # Before 1.18, the provider below the mock crashes if a connection closes within a transfer.
    set(rig "${PROJECT_SOURCE_DIR}/tests/ofi/on-libfabric-2" --below "$<TARGET_FILE_DIR:mock_fabric>")
    survival(${fabric}.in_flight in_flight slow ${on_mock})
    survival(${fabric}.deaths deaths slow ${on_mock})
    unset(rig)
  endforeach()
endif()

# The mock's NICs reach only their own process.
if(TARGET mock_verbs)
  ferry_test_program(survival_verbs INTERNAL aborts.c verbs.c survivor.c ../support/cases.c)
  target_link_libraries(survival_verbs PRIVATE mock_verbs)

  # on_verbs(NAME VENDOR CASE [ARGUMENT...])
  function(on_verbs name vendor)
    ferry_job_test(survival.verbs.${name} NODES 1 COMMAND $<TARGET_FILE:survival_verbs> ${ARGN}
      ENV FERRYRUN_LAUNCHER=none FERRY_TRANSPORT=verbs FERRY_DIRECT=0 FERRY_TEST_MOCK_VENDOR=${vendor}
          "LD_LIBRARY_PATH=$<TARGET_FILE_DIR:mock_verbs>")
  endfunction()

  foreach(case failed_completion failed_device half_connected registered_buffers_in_flight)
    on_verbs(${case} 0x02c9 ${case})
  endforeach()
  on_verbs(no_queue_pair 0x02c9 refusal create_qp "cannot make a queue pair")
  on_verbs(no_receive_buffers 0x8086 refusal reg_mr "register")
endif()
