ferry_cuda_program(ring SOURCES ring.cu)
ferry_cuda_program(moe_alltoall SOURCES moe_alltoall.cu)
ferry_cuda_program(moe_layer MOE SOURCES moe_layer.cu)

add_executable(work_queue work_queue.c)
target_link_libraries(work_queue PRIVATE ferry)
