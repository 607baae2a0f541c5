// The entry points for the collectives that only move data, such as shmem_broadcastmem. They run on
// the program's thread, and src/coll or, for GPU memory, src/gpu/host does the work.
#include "gpu/host/collective.h"
#include "api/team.h"
#include "ferry/shmemx_coll.h"

IMPL int broadcast(shmem_team_t handle, void *dest, const void *source, size_t count, int root,
                   size_t size, const char *call)
{
    struct team *team;
    size_t length;
    enum status status = team_find(call, handle, &team) ?: check_bytes(call, count, size, &length);
    return entry_result(
        status ?: RUN_COLLECTIVE(broadcast, call, team, dest, source, length, root, true));
}

IMPL int collect(shmem_team_t handle, void *dest, const void *source, size_t count, size_t size,
                 const char *call)
{
    struct team *team;
    size_t length;
    enum status status = team_find(call, handle, &team) ?: check_bytes(call, count, size, &length);
    return entry_result(status ?: RUN_COLLECTIVE(collect, call, team, dest, source, length));
}

IMPL int fcollect(shmem_team_t handle, void *dest, const void *source, size_t count, size_t size,
                  const char *call)
{
    struct team *team;
    size_t length;
    enum status status = team_find(call, handle, &team) ?: check_bytes(call, count, size, &length);
    return entry_result(status ?: RUN_COLLECTIVE(fcollect, call, team, dest, source, length));
}

IMPL int alltoall(shmem_team_t handle, void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst,
                  size_t count, size_t size, const char *call)
{
    struct team *team;
    enum status status = team_find(call, handle, &team);
    return entry_result(
        status ?: RUN_COLLECTIVE(alltoall, call, team, dest, source, dst, sst, count, size));
}

// A routine's name is BEFORE, its kind, and AFTER.
#define DEFINE_ON_TEAMS(BEFORE, AFTER, T, size)                                                    \
    ENTRY(int, BEFORE##broadcast##AFTER, shmem_team_t team, T *dest, const T *source,              \
          size_t nelems, int PE_root)                                                              \
    {                                                                                              \
        return broadcast(team, dest, source, nelems, PE_root, size, __func__);                     \
    }                                                                                              \
    ENTRY(int, BEFORE##collect##AFTER, shmem_team_t team, T *dest, const T *source, size_t nelems) \
    {                                                                                              \
        return collect(team, dest, source, nelems, size, __func__);                                \
    }                                                                                              \
    ENTRY(int, BEFORE##fcollect##AFTER, shmem_team_t team, T *dest, const T *source,               \
          size_t nelems)                                                                           \
    {                                                                                              \
        return fcollect(team, dest, source, nelems, size, __func__);                               \
    }                                                                                              \
    ENTRY(int, BEFORE##alltoall##AFTER, shmem_team_t team, T *dest, const T *source,               \
          size_t nelems)                                                                           \
    {                                                                                              \
        return alltoall(team, dest, source, 1, 1, nelems, size, __func__);                         \
    }                                                                                              \
    ENTRY(int, BEFORE##alltoalls##AFTER, shmem_team_t team, T *dest, const T *source,              \
          ptrdiff_t dst, ptrdiff_t sst, size_t nelems)                                             \
    {                                                                                              \
        return alltoall(team, dest, source, dst, sst, nelems, size, __func__);                     \
    }

#define DEFINE_TYPED(N, T, unused) DEFINE_ON_TEAMS(shmem_##N##_, , T, sizeof(T))
FERRY_RMA_TYPES(DEFINE_TYPED, )
DEFINE_ON_TEAMS(shmem_, mem, void, 1)

// Defines shmem_KINDBITS, which runs the collective AS with the arguments that follow. They may use
// `length`, the bytes in `nelems`.
#define ON_ACTIVE_SET(kind, bits, parameters, as, ...)                                             \
    ENTRY(void, shmem_##kind##bits, void *dest, const void *source, ENTRY_ARGUMENTS parameters,    \
          FERRY_ACTIVE_SET_PARAMETERS, long *pSync)                                                \
    {                                                                                              \
        struct team *team;                                                                         \
        size_t length;                                                                             \
        enum status status = check_bytes(__func__, nelems, (bits) / 8, &length)                    \
                                 ?: active_set_find(__func__, ACTIVE_SET_ARGUMENTS, &team);        \
        entry_result(status                                                                        \
                         ?: active_set_leave(team, RUN_COLLECTIVE(as, __func__, team, dest,        \
                                                                  source, __VA_ARGS__)));          \
    }
#define DEFINE_ON_ACTIVE_SETS(bits)                                                                \
    ON_ACTIVE_SET(broadcast, bits, (size_t nelems, int PE_root), broadcast, length, PE_root,       \
                  false)                                                                           \
    ON_ACTIVE_SET(collect, bits, (size_t nelems), collect, length)                                 \
    ON_ACTIVE_SET(fcollect, bits, (size_t nelems), fcollect, length)                               \
    ON_ACTIVE_SET(alltoall, bits, (size_t nelems), alltoall, 1, 1, nelems, (bits) / 8)             \
    ON_ACTIVE_SET(alltoalls, bits, (ptrdiff_t dst, ptrdiff_t sst, size_t nelems), alltoall, dst,   \
                  sst, nelems, (bits) / 8)

DEFINE_ON_ACTIVE_SETS(32)
DEFINE_ON_ACTIVE_SETS(64)

EXPORT int shmemx_gathermem(shmem_team_t team, void *dest, const void *source, size_t nbytes,
                            int PE_root)
{
    struct team *found;
    enum status status = team_find(__func__, team, &found);
    return entry_result(
        status ?: RUN_COLLECTIVE(gather, __func__, found, dest, source, nbytes, PE_root));
}

EXPORT int shmemx_scattermem(shmem_team_t team, void *dest, const void *source, size_t nbytes,
                             int PE_root)
{
    struct team *found;
    enum status status = team_find(__func__, team, &found);
    return entry_result(
        status ?: RUN_COLLECTIVE(scatter, __func__, found, dest, source, nbytes, PE_root));
}

EXPORT int shmemx_alltoallmem_uneven(shmem_team_t team, void *dest, const size_t *dest_offsets,
                                     const size_t *dest_sizes, const void *source,
                                     const size_t *source_offsets, const size_t *source_sizes)
{
    struct team *found;
    enum status status = team_find(__func__, team, &found);
    if (status)
        return entry_result(status);
    // Without a dest, a member cannot tell what memory it is sending to.
    __typeof__(coll_alltoall_uneven) *run = gpu_memory_exists && !dest
                                                ? gpu_alltoall_uneven
                                                : COLLECTIVE_FOR(alltoall_uneven, dest, source);
    trace_span_begin(__func__);
    return entry_result(
        end_span(run(__func__, found, dest, (struct splits){dest_offsets, dest_sizes}, source,
                     (struct splits){source_offsets, source_sizes})));
}
