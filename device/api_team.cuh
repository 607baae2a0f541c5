// The calls that kernel threads make on teams, defined with the macros of names.cuh as in api.cuh:
//
//     shmemg_team_my_pe, shmemg_team_translate_pe                        team.cuh
//     shmemg_barrier_all, shmemg_sync_all, shmemg_team_barrier_tg        barrier.cuh
//     shmemg_broadcastmem, shmemg_int_alltoall, shmemg_float_sum_reduce  collective.cuh
#pragma once

#include <ferry/device/collective.cuh>
#include <ferry/device/names.cuh>
#include <ferry/device/team.cuh>

// clang-format off

// Queries. As on the host, an invalid handle gives -1 or NULL.

FERRY_NAME(int, team_my_pe, (shmem_team_t team), return team ? FERRY_CALL.team(team).my_pe : -1)
FERRY_NAME(int, team_n_pes, (shmem_team_t team), return team ? FERRY_CALL.team(team).size : -1)

FERRY_NAME(int, team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team),
           if (!src_team || !dest_team)
               return -1;
           return ferry_device::translate(FERRY_CALL.team(src_team), src_pe,
                                          FERRY_CALL.team(dest_team)))

FERRY_NAME(void *, team_ptr, (shmem_team_t team, const void *dest, int pe),
           if (!team)
               return nullptr;
           const ferry_device_team &members = FERRY_CALL.team(team);
           FERRY_CALL.require_member(members, pe);
           return ferry_device::mapped_address(FERRY_CALL, dest, members.pes[pe]))

FERRY_NAME(int, ctx_get_team, (shmem_ctx_t ctx, shmem_team_t *team),
           const ferry_device::Call call = FERRY_CALL;
           call.require(team != nullptr, FERRY_DEVICE_NULL_BUFFER, sizeof(shmem_team_t));
           *team = ctx ? static_cast<shmem_team_t>(call.context(call.context_index(ctx)).team.handle)
                       : SHMEM_TEAM_INVALID;
           return ctx ? 0 : -1)

// Barriers, which first complete the default context's operations, and syncs, which do not.

#define FERRY_BARRIERS(suffix, Scope, A)                                                           \
    FERRY_NAME(void, barrier_all##suffix, (),                                                      \
               ferry_device::barrier<Scope, true>(FERRY_CALL, SHMEM_DEVICE_TEAM_WORLD))            \
    FERRY_NAME(int, sync_all##suffix, (),                                                          \
               ferry_device::barrier<Scope, false>(FERRY_CALL, SHMEM_DEVICE_TEAM_WORLD); return 0) \
    FERRY_NAME(int, team_barrier##suffix, (shmem_team_t team),                                     \
               ferry_device::barrier<Scope, true>(FERRY_CALL, team); return 0)                     \
    FERRY_NAME(int, team_sync##suffix, (shmem_team_t team),                                        \
               ferry_device::barrier<Scope, false>(FERRY_CALL, team); return 0)

FERRY_SCOPES(FERRY_BARRIERS, )

// Collectives that move data. A name is BEFORE fcollect AFTER, as for puts.

#define FERRY_EXCHANGE(Scope, name, KIND, T, width)                                                \
    FERRY_NAME(int, name, (shmem_team_t team, T *dest, const T *source, size_t nelems),            \
               return ferry_device::exchange<Scope>(FERRY_CALL, FERRY_COLLECTIVE_##KIND, team,     \
                                                    dest, source, nelems, width))
#define FERRY_ROOTED(Scope, name, KIND, T, width)                                                  \
    FERRY_NAME(int, name, (shmem_team_t team, T *dest, const T *source, size_t nelems,             \
                           int PE_root),                                                           \
               return ferry_device::exchange<Scope>(FERRY_CALL, FERRY_COLLECTIVE_##KIND, team,     \
                                                    dest, source, nelems, width, PE_root))
#define FERRY_EXCHANGES(suffix, Scope, before, after, T, width)                                    \
    FERRY_ROOTED(Scope, before##broadcast##after##suffix, BROADCAST, T, width)                     \
    FERRY_EXCHANGE(Scope, before##fcollect##after##suffix, FCOLLECT, T, width)                     \
    FERRY_EXCHANGE(Scope, before##collect##after##suffix, COLLECT, T, width)                       \
    FERRY_EXCHANGE(Scope, before##alltoall##after##suffix, ALLTOALL, T, width)
#define FERRY_TYPED_EXCHANGES(N, T, A)                                                             \
    FERRY_SCOPES(FERRY_EXCHANGES, N##_, , T, ferry_device::Element<T>::width)
#define FERRY_BYTE_EXCHANGES(suffix, Scope, A)                                                     \
    FERRY_EXCHANGES(suffix, Scope, , mem, void, 1)                                                 \
    FERRY_ROOTED(Scope, gathermem##suffix, GATHER, void, 1)                                        \
    FERRY_ROOTED(Scope, scattermem##suffix, SCATTER, void, 1)                                      \
    FERRY_NAME(int, alltoallmem_uneven##suffix,                                                    \
               (shmem_team_t team, void *dest, const size_t *dest_offsets,                         \
                const size_t *dest_sizes, const void *source, const size_t *source_offsets,        \
                const size_t *source_sizes),                                                       \
               return ferry_device::exchange_uneven<Scope>(FERRY_CALL, team, dest, dest_offsets,   \
                                                           dest_sizes, source, source_offsets,     \
                                                           source_sizes))

FERRY_KERNEL_TYPES(FERRY_TYPED_EXCHANGES, )
FERRY_SCOPES(FERRY_BYTE_EXCHANGES, )

// Reductions.

#define FERRY_SCOPED_REDUCTION(suffix, Scope, name, kind, T, OP)                                   \
    FERRY_NAME(int, name##suffix, (shmem_team_t team, T *dest, const T *source, size_t nreduce),   \
               return ferry_device::reduction<Scope, ferry_device::Element<T>, OP>(                \
                   FERRY_CALL, kind, team, dest, source, nreduce))
#define FERRY_REDUCTIONS(name, T, OP)                                                              \
    FERRY_SCOPES(FERRY_SCOPED_REDUCTION, name##_reduce, FERRY_COLLECTIVE_REDUCE, T,                \
                 FERRY_REDUCTION_##OP)                                                             \
    FERRY_SCOPES(FERRY_SCOPED_REDUCTION, name##_reducescatter, FERRY_COLLECTIVE_REDUCE_SCATTER, T, \
                 FERRY_REDUCTION_##OP)
#define FERRY_BITWISE_REDUCTIONS(N, T, A)                                                          \
    FERRY_REDUCTIONS(N##_and, T, AND) FERRY_REDUCTIONS(N##_or, T, OR)                              \
    FERRY_REDUCTIONS(N##_xor, T, XOR)
#define FERRY_NUMERIC_REDUCTIONS(N, T, A)                                                          \
    FERRY_REDUCTIONS(N##_max, T, MAX) FERRY_REDUCTIONS(N##_min, T, MIN)                            \
    FERRY_REDUCTIONS(N##_sum, T, SUM) FERRY_REDUCTIONS(N##_prod, T, PROD)
#define FERRY_AVERAGES(N, T, A) FERRY_REDUCTIONS(N##_avg, T, AVG)

FERRY_BITWISE_REDUCE_TYPES(FERRY_BITWISE_REDUCTIONS, )
FERRY_KERNEL_TYPES(FERRY_NUMERIC_REDUCTIONS, )
FERRY_FLOAT_TYPES(FERRY_AVERAGES, )
FERRY_KERNEL_NARROW_TYPES(FERRY_AVERAGES, )

// clang-format on
