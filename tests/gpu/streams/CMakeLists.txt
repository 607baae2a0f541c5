ferry_cuda_program(gpu_streams PTX
  SOURCES collectives.c grids.c heap.c launches.c main.c messages.c mistakes.c order.c threads.c
          transfers.c ../../support/cases.c
  INCLUDES "${PROJECT_SOURCE_DIR}/tests" FLAGS -DON_STREAM)
add_dependencies(gpu_streams ferry_cpu_kernels)
set(streams "${CMAKE_CURRENT_BINARY_DIR}/gpu_streams")

function(stream_test name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "ENV")
  ferry_job_test(gpu.streams.${name} ENV FERRYRUN_LAUNCHER=none ${ARG_ENV} ${ARG_UNPARSED_ARGUMENTS})
endfunction()

# Without a seed the kernel has one thread in each block. With one, threads share work as on a GPU.
stream_test(direct NODES 4 COMMAND "${streams}" all)
stream_test(direct.shuffled NODES 3 COMMAND "${streams}" all ENV FERRY_CPU_SEED=3)
stream_test(nodes NODES 2,1 COMMAND "${streams}" all)
stream_test(nodes.shuffled NODES 2,1 COMMAND "${streams}" all ENV FERRY_CPU_SEED=4)
stream_test(proxy NODES 2 COMMAND "${streams}" all ENV FERRY_DIRECT=0 FERRY_CPU_SEED=1)
stream_test(checksums NODES 1,1 COMMAND "${streams}" messages ENV FERRY_MESSAGE_CHECKSUM=1)
stream_test(copy_commands NODES 2 COMMAND "${streams}" messages racing_messages ENV FERRY_CPU_SEED=3)
stream_test(no_event_nodes NODES 2 COMMAND "${streams}" releases graph racing_messages
  ENV FERRY_GRAPH_ORDER=0)
stream_test(alone NODES 1 COMMAND "${streams}" all LABELS slow)
stream_test(reordered NODES 2,1 COMMAND "${streams}" all LABELS slow
  ENV "LD_LIBRARY_PATH=${FERRY_TEST_NET_DIR}" FERRY_TEST_NET=chaos,atomics FERRY_CPU_SEED=2)

# Through the driver, which loads the fatbin.
if(FERRY_WITH_NVCC)
  stream_test(mapped NODES 2 COMMAND "${FERRY_ON_STANDIN}" mapped "${streams}" all)
  stream_test(no_stream_ids NODES 2
    COMMAND "${FERRY_ON_STANDIN}" mapped,no-stream-id "${streams}" threads order)
  foreach(mode gpudirect gdrcopy-nic gdrcopy pinned staged)
    stream_test(${mode} NODES 1,1 LABELS slow COMMAND "${FERRY_ON_STANDIN}" ${mode} "${streams}" all)
  endforeach()
else()
  stream_test(no_nvcc NODES 1 COMMAND "${FERRY_ON_STANDIN}" mapped "${streams}" all
    FAILS_WITH "shmemx_barrier_all_on_stream: .*built without nvcc")
endif()

function(mistake name message)
  stream_test(mistake.${name} NODES 1 COMMAND "${streams}" mistake_${name} TIMEOUT 60
    FAILS_WITH "^ferry: PE 0: ${message}" ${ARGN})
endfunction()
mistake(early "shmemx_quiet_on_stream: the GPU heap has not started")
mistake(pe "shmemx_long_p_on_stream: PE 1 is out of range")
mistake(host_target "shmemx_long_put_on_stream: .*streams cannot reach")
mistake(pageable "shmemx_long_get_on_stream: dest .*not memory that a kernel can use")
mistake(stride "shmemx_long_iput_on_stream: .*symmetric")
mistake(comparison "shmemx_signal_wait_until_on_stream: 8 is not a comparison")
mistake(signal_op "shmemx_put8_signal_on_stream: 2 is not a signal operator")
mistake(root "shmemx_long_broadcast_on_stream: root -1 is out of range")
mistake(overlap "shmemx_long_sum_reduce_on_stream: dest .*overlaps source")
mistake(strided_overlap "shmemx_long_alltoalls_on_stream: dest .*overlaps source")
mistake(uneven_overlap "shmemx_alltoallmem_uneven_on_stream: dest .*overlaps source")
mistake(team "shmemx_team_sync_on_stream: the team is SHMEM_TEAM_INVALID")
mistake(stream "shmemx_quiet_on_stream: cannot launch .*invalid resource handle")
mistake(old_capture "a stream capture is still open after 64 later ones")
mistake(unopened "shmemx_group_end: this thread has no group open")
mistake(unclosed "shmem_finalize: a group of stream calls is still open")
mistake(message_buffer "shmemx_msg_send_on_stream: source .*not memory that a kernel can use")
mistake(message_status "shmemx_msg_recv_on_stream: status .*not memory that a kernel can use")
mistake(message_run "shmemx_msg_send_on_stream: a group can run at most 32 sends and receives")
mistake(truncation "shmemx_msg_recv_on_stream: .* has 9 bytes, but the buffer only 8")
mistake(no_message "shmemx_msg_recv_on_stream: .*a message from any PE with tag 5"
  ENV FERRY_TIMEOUT=1)
mistake(stall "shmemx_long_wait_until_on_stream: .*which is 0, to be > 4" ENV FERRY_TIMEOUT=1)

ferry_cuda_program(gpu_collective_launch PTX SOURCES collective_launch.cu)
ferry_job_test(gpu.collective_launch NODES 1,1 ENV FERRYRUN_LAUNCHER=none FERRY_CPU_BLOCKS=8
  COMMAND "${CMAKE_CURRENT_BINARY_DIR}/gpu_collective_launch"
  PRINTS "^ferry: PE 1: shmemx_collective_launch: a grid of \\(9,1,1\\) cannot be resident")
if(FERRY_WITH_RUNNER)
  ferry_job_test(gpu.collective_launch.mps NODES 2 ENV FERRYRUN_LAUNCHER=none FERRY_CPU_BLOCKS=8
    COMMAND "${FERRY_ON_STANDIN}" mapped,mps,same-gpu
            "${CMAKE_CURRENT_BINARY_DIR}/gpu_collective_launch_ptx"
    PRINTS "^ferry: PE 1: shmemx_collective_launch: a grid of \\(5,1,1\\) cannot be resident")
endif()

add_subdirectory(any_memory)
