/* Collectives on any buffer: blocking, in the background, or on a stream. Include <shmemx.h>, not
 * this. Manual: docs/collectives.md. Reference: docs/reference/collectives.md.
 *
 * The arrays need not be symmetric, and may have any size. Every member makes the team's
 * collectives in the same order, and may mix the two host forms. The calls return SHMEMX_SUCCESS,
 * or else an error as shmemx_error.h describes. */
#ifndef FERRY_SHMEMX_COLLECTIVE_H
#define FERRY_SHMEMX_COLLECTIVE_H

#include "shmemx_stream.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A block is what one member gives or gets. Each comment names the arrays that have one for every
 * member. The others have a single block. */
enum shmemx_collective_kind {
    SHMEMX_BARRIER = 1,   /* takes no array, and completes earlier puts */
    SHMEMX_BROADCAST,     /* only the root has a source */
    SHMEMX_ALLGATHER,     /* dest */
    SHMEMX_GATHER,        /* dest, which only the root has */
    SHMEMX_SCATTER,       /* source, which only the root has */
    SHMEMX_ALLTOALL,      /* both */
    SHMEMX_ALLREDUCE,     /* neither */
    SHMEMX_REDUCE,        /* only the root has a dest */
    SHMEMX_REDUCE_SCATTER /* source */
};

enum shmemx_type {
    SHMEMX_UINT8, /* also for plain bytes */
    SHMEMX_UINT16,
    SHMEMX_UINT32,
    SHMEMX_UINT64,
    SHMEMX_INT8,
    SHMEMX_INT16,
    SHMEMX_INT32,
    SHMEMX_INT64,
    SHMEMX_BOOL, /* a byte that is 0 or 1. Its sum is an OR, and its product an AND */
    SHMEMX_FLOAT8_E4M3,
    SHMEMX_FLOAT8_E5M2,
    SHMEMX_FLOAT16,
    SHMEMX_BFLOAT16,
    SHMEMX_FLOAT32,
    SHMEMX_FLOAT64
};

enum shmemx_operator {
    SHMEMX_SUM,
    SHMEMX_PROD,
    SHMEMX_MIN,
    SHMEMX_MAX,
    SHMEMX_AVG, /* of integers, rounded towards zero */
    SHMEMX_AND,
    SHMEMX_OR,
    SHMEMX_XOR,
    SHMEMX_SCALED_SUM /* of floats: each member first multiplies its values by its `scale` */
};

typedef struct shmemx_block {
    void *data;
    size_t count; /* in elements */
} shmemx_block_t;

/* Zero it, set `size` to its sizeof, and fill in what the kind needs. Later versions add fields
 * only at the end. The struct and its lists are host memory, and may be reused on return. */
typedef struct shmemx_collective {
    size_t size;
    int32_t kind; /* a shmemx_collective_kind */
    int32_t type; /* a shmemx_type */
    int32_t op;   /* a shmemx_operator */
    int32_t root; /* a number in the team */
    void *dest;
    const void *source;
    size_t count; /* the elements in each block of those two */
    /* An array with a block for every member may be given as a list instead, by member. Its blocks
     * may then lie anywhere and differ in size, and `count` is only for the other array. */
    const shmemx_block_t *dest_blocks;
    const shmemx_block_t *source_blocks;
    double scale;
    /* For streams: not 0 if both arrays are symmetric and the same on every member, which saves
     * copying them. All members agree on it. The host's forms find out by themselves. */
    int32_t symmetric;
} shmemx_collective_t;

/* A collective in the background. Handles are never used twice. */
typedef uint64_t shmemx_collective_request_t;
/* Stands for one that has finished. */
#define SHMEMX_COLLECTIVE_REQUEST_NULL ((shmemx_collective_request_t)0)

/* For host memory. It first waits for the team's collectives in the background. */
int shmemx_collective(shmem_team_t team, const shmemx_collective_t *what);

/* The same, but returns at once, and the collective goes on with no further call. The arrays are
 * the library's until the request has ended. */
int shmemx_collective_nb(shmem_team_t team, const shmemx_collective_t *what,
                         shmemx_collective_request_t *request);

/* Waits for the collective, ends the request, sets it to SHMEMX_COLLECTIVE_REQUEST_NULL, and
 * returns how the collective went. If only this wait has timed out or been interrupted, the request
 * stays as it was. Any one thread may wait for a request. */
int shmemx_collective_wait(shmemx_collective_request_t *request);

/* Does the same if the collective has finished. Otherwise it leaves the request, and returns 0. */
int shmemx_collective_test(shmemx_collective_request_t *request);

/* For any memory that kernels can address. The GPU heap has started. A graph can capture it. */
int shmemx_collective_on_stream(shmem_team_t team, const shmemx_collective_t *what,
                                shmemx_stream_t stream);

/* Before the GPU heap starts: asks for this much staging for that call, in place of 4 MiB. Long
 * collectives go faster with more. Every PE gets the most that any has asked for. */
int shmemx_collective_reserve(size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
