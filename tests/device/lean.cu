// Kernels that are only compiled: check-code reads their PTX and ptxas's figures.
#include <cuda_bf16.h>
#include <shmemg.h>

#define KERNEL extern "C" __global__ void

// By these, ptx-rules.awk tells which addresses lie in a ring.
#define OFFSET_OF(field) offsetof(ferry_device_state, default_context.field)
__device__ unsigned rings_offset = OFFSET_OF(rings), counters_offset = OFFSET_OF(counters);

KERNEL enqueue_p(long *dest, long value, int pe)
{
    shmemg_long_p(dest, value, pe);
}

KERNEL enqueue_add(long *dest, long value, int pe)
{
    shmemg_long_atomic_add(dest, value, pe);
}

KERNEL fetch(long *dest, long *old, int pe)
{
    *old = shmemg_long_atomic_fetch_inc(dest, pe);
}

#define SIGNAL_KERNEL(name, suffix)                                                                \
    KERNEL signal_##name##suffix(void *dest, const void *source, size_t bytes, uint64_t *flag,     \
                                 int pe)                                                           \
    {                                                                                              \
        shmemg_##name##suffix(dest, source, bytes, flag, 1, SHMEM_SIGNAL_ADD, pe);                 \
        shmemg_quiet##suffix();                                                                    \
    }

SIGNAL_KERNEL(putmem_signal, )
SIGNAL_KERNEL(putmem_signal, _htg)
SIGNAL_KERNEL(putmem_signal, _tg)
SIGNAL_KERNEL(putmem_signal_nbi, )
SIGNAL_KERNEL(putmem_signal_nbi, _htg)
SIGNAL_KERNEL(putmem_signal_nbi, _tg)

KERNEL wait_signal(uint64_t *flag)
{
    shmemg_signal_wait_until(flag, SHMEM_CMP_GE, 1);
}

KERNEL wait_barrier()
{
    shmemg_barrier_all_tg();
}

KERNEL wait_team_barrier(shmem_team_t team)
{
    shmemg_team_barrier_tg(team);
}

#define STRIDED_KERNEL(name)                                                                       \
    KERNEL strided_##name(float *dest, const float *source, ptrdiff_t dst, ptrdiff_t sst,          \
                          size_t count, int pe)                                                    \
    {                                                                                              \
        shmemg_float_##name(dest, source, dst, sst, count, pe);                                    \
    }
STRIDED_KERNEL(iput_tg)
STRIDED_KERNEL(iget_tg)

KERNEL collective_fcollect(shmem_team_t team, long *dest, const long *source, size_t count)
{
    shmemg_long_fcollect_tg(team, dest, source, count);
}

KERNEL collective_reduce(shmem_team_t team, float *dest, const float *source, size_t count)
{
    shmemg_float_sum_reduce_tg(team, dest, source, count);
}

// The reductions whose loops take the most registers.
#define REDUCTION(name, T)                                                                         \
    KERNEL collective_##name(shmem_team_t team, T *dest, const T *source, size_t count)            \
    {                                                                                              \
        shmemg_##name##_reduce_tg(team, dest, source, count);                                      \
    }
REDUCTION(bfloat16_sum, __nv_bfloat16)
REDUCTION(bfloat16_avg, __nv_bfloat16)
REDUCTION(int8_min, int8_t)
REDUCTION(int8_prod, int8_t)
REDUCTION(int16_max, int16_t)
REDUCTION(int16_prod, int16_t)
REDUCTION(int_min, int)
