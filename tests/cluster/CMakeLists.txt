set(rigs "${CMAKE_CURRENT_SOURCE_DIR}/rigs")

ferry_test_program(cluster_all_to_all all_to_all.c)
ferry_test_program(cluster_footprint footprint.c)
ferry_test_program(cluster_traffic traffic.c ../support/cases.c INTERNAL)
ferry_test_program(cluster_choices choices.c INTERNAL)

# rig_test(NAME COMMAND...): a command that starts a rig.
function(rig_test name)
  add_test(NAME cluster.${name} COMMAND ${ARGN})
  set_tests_properties(cluster.${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 LABELS "slow;rig")
endfunction()

# scenario(RIG NAME [ARGUMENT]): see across-nodes.
function(scenario rig)
  list(JOIN ARGN . name)
  rig_test(${name} "${rigs}/${rig}" "${CMAKE_CURRENT_SOURCE_DIR}/across-nodes"
    "${PROJECT_BINARY_DIR}" ${ARGN})
endfunction()

# softroce(NAME SCENARIO...): one boot of the guest; see on-softroce.
function(softroce name)
  rig_test(softroce.${name} "${rigs}/softroce" "${CMAKE_CURRENT_SOURCE_DIR}/on-softroce"
    "${PROJECT_BINARY_DIR}" ${ARGN})
endfunction()

foreach(name unique_id one_core ipv6_only unreachable wrong_mtu cut_off slow_cable stalling_cable)
  scenario(nodes ${name})
endforeach()
scenario(nodes cut tcp)
scenario(nodes stop tcp)

if(FERRY_WITH_OFI)
  scenario(nodes libfabric)
  scenario(nodes dead_rail)
  scenario(nodes cut ofi)
  scenario(nodes stop ofi)
  # There provider tcp has its own endpoint, in place of ofi_rxm.
  foreach(fault cut stop)
    rig_test(${fault}.libfabric_2 "${PROJECT_SOURCE_DIR}/tests/ofi/on-libfabric-2" "${rigs}/nodes"
      "${CMAKE_CURRENT_SOURCE_DIR}/across-nodes" "${PROJECT_BINARY_DIR}" ${fault} ofi)
  endforeach()
endif()

if(FERRY_WITH_VERBS)
  softroce(verbs guest verbs rails reuse routed rail_only one_subnet)
  softroce(kernels kernels gpudirect)
  softroce(stress stress two_sided collectives)
  softroce(failures messages info cut loss stop tcp_loss)
  softroce(survival survival)
  if(FERRY_WITH_OFI)
    softroce(ofi_survival ofi_survival)
    softroce(ofi ofi ofi_reuse ofi_kernels ofi_cut ofi_loss)
  endif()
endif()

ferry_job_test(cluster.low_descriptor_limit NODES 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1 LABELS slow
  COMMAND prlimit --nofile=40: $<TARGET_FILE:cluster_all_to_all> PRINTS "^verified 16"
  ENV FERRYRUN_LAUNCHER=none)
ferry_job_test(cluster.traffic NODES 1,2 PRINTS "^verified 3"
  COMMAND $<TARGET_FILE:cluster_traffic> exchange edges queues atomics reuse)

if(FERRY_WITH_PMIX)
  scenario(nodes decoys)
  scenario(nodes launcher mpirun)
  scenario(nodes launcher prterun)
  scenario(slurm launcher srun)
  scenario(slurm plain_srun)
  scenario(slurm heterogeneous)
  scenario(slurm job_script)

  pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
  if(OPEN_MPI_FOUND)
    ferry_test_program(cluster_with_mpi with_mpi.c)
    # Open MPI has a shmem.h too, so Ferry's folder has to come first.
    target_include_directories(cluster_with_mpi PRIVATE "${FERRY_INCLUDE_DIR}")
    target_link_libraries(cluster_with_mpi PRIVATE PkgConfig::OPEN_MPI)
    scenario(nodes with_mpi mpirun)
    scenario(slurm with_mpi srun)
  else()
    message(STATUS "Open MPI not found: leaving out cluster.with_mpi")
  endif()
endif()

ferry_job_test(cluster.64_pes.one_node NODES 64 COMMAND $<TARGET_FILE:cluster_all_to_all>
  PRINTS "^verified 64" LABELS slow)
ferry_job_test(cluster.64_pes.eight_nodes NODES 8,8,8,8,8,8,8,8
  COMMAND $<TARGET_FILE:cluster_all_to_all> PRINTS "^verified 64" LABELS slow)

set(info_scenarios arguments report check check_one_core)
if(FERRY_WITH_OFI)
  list(APPEND info_scenarios check_ofi)
endif()
foreach(name IN LISTS info_scenarios)
  add_test(NAME cluster.info.${name}
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/info" "${PROJECT_BINARY_DIR}" ${name})
  set_tests_properties(cluster.info.${name} PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME cluster.footprint
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/footprint" "${PROJECT_BINARY_DIR}" 2)
set_tests_properties(cluster.footprint PROPERTIES
  TIMEOUT 300 LABELS slow PASS_REGULAR_EXPRESSION "\\| 2 \\| 2 \\|( [0-9]+ \\|)+\n")
