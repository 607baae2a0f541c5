ferry_test_program(gpu_host access.c broken_copies.c buffers.c errors.c failures.c heap.c main.c
  messages.c state.c virtual.c ../streams/collectives.c ../../support/cases.c)
target_compile_definitions(gpu_host PRIVATE _GNU_SOURCE)
target_link_libraries(gpu_host PRIVATE standin_cuda)
add_dependencies(gpu_host standin_gdrcopy standin_nvml ferry_test_net)

# host_test(NAME NODES MACHINE MODE CASES CASE... [the options of ferry_job_test])
# MACHINE is on-standin's first argument, and MODE the mode that it should lead to.
function(host_test name nodes machine mode)
  cmake_parse_arguments(PARSE_ARGV 4 ARG "" "" "CASES;ENV;PRINTS;FAILS_WITH;LABELS")
  ferry_job_test(gpu.${name} NODES ${nodes}
    COMMAND "${FERRY_ON_STANDIN}" ${machine} $<TARGET_FILE:gpu_host> ${mode} ${ARG_CASES}
    ENV FERRYRUN_LAUNCHER=none ${ARG_ENV} PRINTS "${ARG_PRINTS}" FAILS_WITH "${ARG_FAILS_WITH}"
    LABELS ${ARG_LABELS})
endfunction()

set(cases transfers atomics signals growth state threads local symmetric bad collectives)
host_test(mapped 3 mapped mapped CASES ${cases} large ENV FERRY_TEST_MAPS=3)
host_test(mapped.same_gpu 2 mapped,same-gpu,no-p2p mapped CASES atomics state symmetric
  ENV FERRY_TEST_MAPS=2)
foreach(mode gpudirect gdrcopy-nic gdrcopy pinned staged)
  host_test(${mode} 1,2 ${mode} ${mode} CASES ${cases} ring large)
  host_test(${mode}.indirect 2 ${mode},chaos ${mode} CASES atomics signals state ring symmetric
    ENV FERRY_DIRECT=0 FERRY_PROXIES=2 FERRY_TEST_MAPS=0)
endforeach()
foreach(mode mapped gpudirect gdrcopy pinned staged)
  host_test(messages.${mode} 2 ${mode} ${mode} CASES messages ENV FERRY_MESSAGE_CHECKSUM=1)
endforeach()
host_test(messages.chaos 1,1 gpudirect,chaos gpudirect CASES messages)
host_test(copy_engine 2 gdrcopy gdrcopy CASES copy_engine)
host_test(broken_copies 2 mapped mapped CASES broken_*)
host_test(current_device 2 any mapped CASES current)
host_test(synchronous_copies 1 mapped mapped CASES synchronous_copies)
host_test(guard 1 mapped mapped CASES guard FAILS_WITH "touching device memory"
  ENV ASAN_OPTIONS=handle_segv=0)

# The choice of mode, and of the PEs to map.
set(slower "falls back to pinned host memory")
host_test(choice.alone 1 any,no-export,no-gpudirect mapped CASES malloc state)
host_test(choice.no_atomics 2 any,no-p2p-atomics gdrcopy CASES state ENV FERRY_TEST_MAPS=2
  PRINTS "not mode mapped: a pair of GPUs lacks native atomics")
host_test(choice.no_p2p 2 any,no-p2p gdrcopy CASES state symmetric ENV FERRY_TEST_MAPS=1)
host_test(choice.no_export 2 any,no-export gdrcopy CASES growth state ENV FERRY_TEST_MAPS=1)
host_test(choice.no_dmabuf 1,1 gpudirect,no-dmabuf gpudirect CASES signals)
host_test(choice.no_peermem 1,1 gdrcopy-nic,no-peermem gdrcopy CASES signals
  PRINTS "falls back to mode gdrcopy .*cannot reach")
host_test(choice.no_vmm 2 any,no-vmm pinned CASES state PRINTS "${slower}.*virtual memory")
host_test(choice.no_gdrcopy 1,1 any,no-gdrcopy,host-atomics pinned CASES state
  PRINTS "${slower}.*gdrdrv")
host_test(choice.pinned_atomics 2 pinned,host-atomics pinned CASES state)
host_test(choice.device_only 1,1 mapped none CASES malloc
  FAILS_WITH "shmemg_malloc: .*cannot be in device memory.*FERRY_GPU_HEAP=auto")
host_test(choice.no_device 2 any,no-device none CASES malloc
  FAILS_WITH "shmemg_malloc: .*CUDA_ERROR_NO_DEVICE.*ferrycc --cpu")
host_test(choice.moved_pins 2 any,moves-pinned none CASES start
  PRINTS "without the GPU.*another address")

# Each PE sees only its own GPU.
function(hidden_test name options mode maps prints)
  host_test(hidden.${name} 2 any,hidden,${options} ${mode} CASES growth atomics state ${ARGN}
    ENV FERRY_TEST_MAPS=${maps} PRINTS "${prints}")
endfunction()
set(falls "falls back to mode gdrcopy .mode mapped failed:")
hidden_test(mapped fabric mapped 2 "" symmetric virtual_buffers)
hidden_test(no_atomics no-p2p-atomics gdrcopy 2 "not mode mapped: .* lacks native atomics" symmetric)
hidden_test(no_p2p no-p2p gdrcopy 1 "not mode mapped: not every PE can be mapped" symmetric)
hidden_test(no_nvml no-nvml gdrcopy 2 "${falls} .*nvmlInit_v2 failed .*see all GPUs" symmetric)
hidden_test(cgroup cgroup gdrcopy 1 "${falls} .*device cgroup.*allow-task-sharing" symmetric)
hidden_test(cgroup_alone cgroup,no-gdrcopy pinned 2 "${slower}.*allow-task-sharing")
hidden_test(mig mig gdrcopy 1 "${falls} .*MIG instance.*whole GPUs")
hidden_test(old_driver cuda-11.8 gdrcopy 1 "${falls} .*CUDA before 12. update it")
hidden_test(unmappable no-hidden-p2p gdrcopy 1 "${falls} cannot map .*cuMemSetAccess .*see all GPUs"
  symmetric)
host_test(hidden.nodes 2,2 gpudirect,hidden gpudirect CASES state ENV FERRY_TEST_MAPS=2)
host_test(hidden.nodes_cgroup 2,2 gpudirect,hidden,cgroup gpudirect CASES state
  ENV FERRY_TEST_MAPS=1 PRINTS "traffic to the GPU heap takes the proxy.*allow-task-sharing")
host_test(hidden.failures 2 any,hidden mapped CASES failures LABELS slow)

# Buffers from cuMemCreate.
set(cases virtual_buffers virtual_overlapping)
host_test(virtual.mapped 3 mapped,fabric mapped
  CASES ${cases} virtual_changed unexportable_without_gdrcopy virtual_failures)
host_test(virtual.pinned 2 pinned,fabric pinned CASES ${cases})
host_test(virtual.staged 1,2 staged,fabric staged CASES ${cases})
host_test(virtual.gdrcopy 1,2 gdrcopy,fabric gdrcopy CASES ${cases} unpinnable)
foreach(mode gpudirect gdrcopy-nic)
  host_test(virtual.${mode} 1,2 ${mode},fabric ${mode} CASES ${cases} unpinnable unlike_allocations)
endforeach()
host_test(virtual.local 1,1 gpudirect,chaos gpudirect CASES virtual_local)
host_test(virtual.no_dmabuf 1,1,1 gpudirect,no-dmabuf,fabric,chaos gpudirect
  CASES ${cases} virtual_local unpinnable)
host_test(virtual.no_dmabuf.gdrcopy-nic 1,1 gdrcopy-nic,no-dmabuf,fabric gdrcopy-nic
  CASES ${cases} unpinnable)
host_test(virtual.host 2,1 gpudirect gpudirect CASES virtual_host)
host_test(virtual.fallback 3 any mapped CASES unexportable virtual_failures)
host_test(virtual.fallback_staged 2 staged staged CASES unexportable)

# A GPU that orders a NIC's writes only for itself needs the flush where other GPUs read its memory.
function(flush_test name nodes options need)
  host_test(flush.${name} ${nodes} gpudirect,${options} gpudirect CASES state
    ENV FERRY_TEST_FLUSH=${need} ${ARGN})
endfunction()
flush_test(owner_with_peers 2,2 owner-order 2)
flush_test(owner_alone 1,1 owner-order 0)
flush_test(owner_unmapped 2,2 owner-order 0 FERRY_DIRECT=0)
flush_test(all_devices 2,2 all-order 0)
flush_test(two_buses 1,1 all-order,host-atomics 1)

host_test(mps.shared 3 mapped,mps,same-gpu mapped CASES state)
host_test(mps.apart 3 mapped,mps mapped CASES state)

# Limits.
host_test(full 2 mapped,small mapped CASES exhaustion PRINTS "no room.*PE 1.*OUT_OF_MEMORY")
host_test(full_bar 1,1 gdrcopy,small-bar gdrcopy CASES exhaustion PRINTS "no room.*BAR1")
host_test(ramp.mapped 2 mapped mapped CASES ramp)
host_test(ramp.pinned 1,2 pinned pinned CASES ramp)
host_test(failed_join 2 pinned pinned CASES failed_join PRINTS "no room.*cannot be pinned as one")
foreach(mode mapped pinned)
  host_test(fixed.${mode} 2 ${mode} ${mode} CASES fixed ENV SHMEM_DEVICE_SYMMETRIC_SIZE=3M
    PRINTS "no room.*raise SHMEM_DEVICE_SYMMETRIC_SIZE")
endforeach()

# Driver calls that fail.
host_test(failures.growth 2 gdrcopy gdrcopy CASES growth_failures)
host_test(failures.old_driver 1 any,old none CASES start
  PRINTS "lacks cuStreamWriteValue32.*11.7")
host_test(failures.mapped 2 any mapped CASES failures)
foreach(mode gpudirect gdrcopy-nic gdrcopy pinned staged)
  host_test(failures.${mode} 2 ${mode} ${mode} CASES failures LABELS slow)
endforeach()

# Errors that return.
host_test(errors.no_gpu 2 any,no-device none CASES no_gpu)
host_test(errors.modules 1 mapped mapped CASES foreign_modules)
add_dependencies(gpu_host ferry_cpu_kernels)
host_test(errors.chosen_kind 2 mapped mapped CASES chosen_kind)
host_test(errors.start.mapped 2 mapped mapped CASES aborted_starts=40)
foreach(mode gpudirect gdrcopy pinned staged)
  host_test(errors.start.${mode} 2,1 ${mode} ${mode} CASES aborted_starts=7 LABELS slow)
endforeach()
