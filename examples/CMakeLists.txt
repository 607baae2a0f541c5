ferry_cuda_program(ring SOURCES ring.cu)
ferry_cuda_program(moe_alltoall SOURCES moe_alltoall.cu)
