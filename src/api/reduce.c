// The entry points for reductions and scans, such as shmem_int_sum_reduce. They run on the
// program's thread, and src/coll or, for GPU memory, src/gpu/host does the work.
#include "api/team.h"
#include "ferry/shmemx_coll.h"
#include "gpu/host/collective.h"

// The tables of types and operations name these by pasting.
#define INTEGER_ELEMENT(T)                                                                         \
    (((T)-1 < 1 ? ELEMENT_INT8 : ELEMENT_UINT8) + (sizeof(T) > 1) + (sizeof(T) > 2) +              \
     (sizeof(T) > 4))
#define NAME_INTEGER(N, T, unused) element_##N = INTEGER_ELEMENT(T),

enum {
    FERRY_WAIT_TYPES(NAME_INTEGER, )
};

enum {
    element_char = INTEGER_ELEMENT(char),
    element_schar = ELEMENT_INT8,
    element_uchar = ELEMENT_UINT8,
    element_int8 = ELEMENT_INT8,
    element_int16 = ELEMENT_INT16,
    element_uint8 = ELEMENT_UINT8,
    element_uint16 = ELEMENT_UINT16,
    element_half = ELEMENT_HALF,
    element_bfloat16 = ELEMENT_BFLOAT16,
    element_float = ELEMENT_FLOAT,
    element_double = ELEMENT_DOUBLE,
    element_longdouble = ELEMENT_LONG_DOUBLE,
    element_complexf = ELEMENT_COMPLEX_FLOAT,
    element_complexd = ELEMENT_COMPLEX_DOUBLE
};

enum {
    operation_and = OPERATION_AND,
    operation_or = OPERATION_OR,
    operation_xor = OPERATION_XOR,
    operation_max = OPERATION_MAX,
    operation_min = OPERATION_MIN,
    operation_sum = OPERATION_SUM,
    operation_prod = OPERATION_PROD,
    operation_avg = OPERATION_AVG
};

// What a typed routine fixes. It is small enough to be passed in one register.
struct kind {
    uint8_t element;
    uint8_t operation;
};

#define KIND(N, OP) ((struct kind){element_##N, operation##OP})

static struct reducer reducer_of(struct kind kind)
{
    return reducer_for(kind.element, kind.operation);
}

IMPL int reduce(shmem_team_t team, void *dest, const void *source, size_t count, struct kind kind,
                const char *call)
{
    struct team *found;
    enum status status = team_find(call, team, &found);
    return entry_result(
        status ?: RUN_COLLECTIVE(reduce, call, found, dest, source, count, reducer_of(kind)));
}

IMPL int reduce_root(shmem_team_t team, void *dest, const void *source, size_t count, int root,
                     struct kind kind, const char *call)
{
    struct team *found;
    enum status status = team_find(call, team, &found);
    return entry_result(status
                            ?: RUN_COLLECTIVE(reduce_root, call, found, dest, source, count,
                                              reducer_of(kind), root));
}

IMPL int reduce_scatter(shmem_team_t team, void *dest, const void *source, size_t count,
                        struct kind kind, const char *call)
{
    struct team *found;
    enum status status = team_find(call, team, &found);
    return entry_result(
        status
            ?: RUN_COLLECTIVE(reduce_scatter, call, found, dest, source, count, reducer_of(kind)));
}

IMPL int scan(shmem_team_t team, void *dest, const void *source, size_t count, struct kind kind,
              bool inclusive, const char *call)
{
    struct team *found;
    enum status status = team_find(call, team, &found);
    return entry_result(
        status
            ?: RUN_COLLECTIVE(scan, call, found, dest, source, count, reducer_of(kind), inclusive));
}

IMPL void to_all(void *dest, const void *source, int count, FERRY_ACTIVE_SET_PARAMETERS,
                 long *pSync, struct kind kind, const char *call)
{
    struct team *team;
    enum status status = count < 0 ? status_fail(STATUS_INVALID, call,
                                                 "nreduce is %d, and must not be negative", count)
                                   : active_set_find(call, ACTIVE_SET_ARGUMENTS, &team);
    entry_result(status
                     ?: active_set_leave(team, RUN_COLLECTIVE(reduce, call, team, dest, source,
                                                              count, reducer_of(kind))));
}

#define DEFINE_REDUCE(N, T, OP)                                                                    \
    ENTRY(int, shmem_##N##OP##_reduce, shmem_team_t team, T *dest, const T *source,                \
          size_t nreduce)                                                                          \
    {                                                                                              \
        return reduce(team, dest, source, nreduce, KIND(N, OP), __func__);                         \
    }
FERRY_STANDARD_REDUCTIONS(DEFINE_REDUCE)

#define DEFINE_SCAN(N, T, NAME, inclusive)                                                         \
    ENTRY(int, shmem_##N##NAME, shmem_team_t team, T *dest, const T *source, size_t nreduce)       \
    {                                                                                              \
        return scan(team, dest, source, nreduce, KIND(N, _sum), inclusive, __func__);              \
    }
#define DEFINE_SCANS(N, T, unused)                                                                 \
    DEFINE_SCAN(N, T, _sum_inscan, true) DEFINE_SCAN(N, T, _sum_exscan, false)
FERRY_ARITHMETIC_REDUCE_TYPES(DEFINE_SCANS, )

#define DEFINE_TO_ALL(N, T, OP)                                                                    \
    ENTRY(void, shmem_##N##OP##_to_all, T *dest, const T *source, int nreduce,                     \
          FERRY_ACTIVE_SET_PARAMETERS, T *pWrk, long *pSync)                                       \
    {                                                                                              \
        (void)pWrk;                                                                                \
        to_all(dest, source, nreduce, ACTIVE_SET_ARGUMENTS, KIND(N, OP), __func__);                \
    }
FERRY_BITWISE_TO_ALL_TYPES(DEFINE_TO_ALL, _and)
FERRY_BITWISE_TO_ALL_TYPES(DEFINE_TO_ALL, _or)
FERRY_BITWISE_TO_ALL_TYPES(DEFINE_TO_ALL, _xor)
FERRY_ORDERED_TO_ALL_TYPES(DEFINE_TO_ALL, _max)
FERRY_ORDERED_TO_ALL_TYPES(DEFINE_TO_ALL, _min)
FERRY_ARITHMETIC_TO_ALL_TYPES(DEFINE_TO_ALL, _sum)
FERRY_ARITHMETIC_TO_ALL_TYPES(DEFINE_TO_ALL, _prod)

#define DEFINE_ADDED_REDUCE(N, T, OP)                                                              \
    EXPORT int shmemx_##N##OP##_reduce(shmem_team_t team, T *dest, const T *source,                \
                                       size_t nreduce)                                             \
    {                                                                                              \
        return reduce(team, dest, source, nreduce, KIND(N, OP), __func__);                         \
    }
FERRY_ADDED_REDUCTIONS(DEFINE_ADDED_REDUCE)

#define DEFINE_PARTIAL_REDUCES(N, T, OP)                                                           \
    EXPORT int shmemx_##N##OP##_reduce_root(shmem_team_t team, T *dest, const T *source,           \
                                            size_t nreduce, int PE_root)                           \
    {                                                                                              \
        return reduce_root(team, dest, source, nreduce, PE_root, KIND(N, OP), __func__);           \
    }                                                                                              \
    EXPORT int shmemx_##N##OP##_reducescatter(shmem_team_t team, T *dest, const T *source,         \
                                              size_t nreduce)                                      \
    {                                                                                              \
        return reduce_scatter(team, dest, source, nreduce, KIND(N, OP), __func__);                 \
    }
FERRY_STANDARD_REDUCTIONS(DEFINE_PARTIAL_REDUCES)
FERRY_ADDED_REDUCTIONS(DEFINE_PARTIAL_REDUCES)
