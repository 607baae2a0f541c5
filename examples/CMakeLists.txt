ferry_cuda_program(ring SOURCES ring.cu)
ferry_cuda_program(moe_alltoall SOURCES moe_alltoall.cu)
<<<<<<< Updated upstream
ferry_cuda_program(moe_layer MOE SOURCES moe_layer.cu)
=======
ferry_cuda_program(jacobi SOURCES jacobi.cu)
ferry_cuda_program(ring_allreduce SOURCES ring_allreduce.cu)
ferry_cuda_program(graph_replay SOURCES graph_replay.cu)
add_dependencies(graph_replay ferry_cpu_kernels)
>>>>>>> Stashed changes

add_executable(work_queue work_queue.c)
target_link_libraries(work_queue PRIVATE ferry)
