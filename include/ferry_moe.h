/* Dispatch and combine for mixture-of-experts layers, on CUDA streams. The host makes these calls.
 * Manual: docs/moe.md. Reference: docs/reference/moe.md.
 *
 * A call returns FERRY_MOE_SUCCESS, or else says why on standard error and has queued nothing.
 * If a kernel finds an error, each token whose result is incomplete combines as NaN. Its PE then
 * prints why, and ferry_moe_status returns the cause.
 *
 * Zero each struct, set `size` to its sizeof, and fill in what you need: zero is every field's
 * default. Later versions add fields only at the end. Pointers are to memory that kernels can
 * address, unless they are marked "host". A member is a PE's number in the team. A row is one token
 * as it arrives at one expert, or that expert's result for it. */
#ifndef FERRY_MOE_H
#define FERRY_MOE_H

#include <stddef.h>
#include <stdint.h>

#include "shmem.h" /* in quotes, to get Ferry's and not Open MPI's */

#ifdef __cplusplus
extern "C" {
#endif

#define FERRY_MOE_MAX_TOPK 32
#define FERRY_MOE_GROUP 128 /* elements that share a scale when dispatch quantises */

/* The buffers and tables for one shape on one team. Any number of layers can share them. */
typedef struct ferry_moe *ferry_moe_t;
/* The routing of one batch: dispatch records it, and combine and the backward pass use it. */
typedef struct ferry_moe_handle *ferry_moe_handle_t;
/* The same type as cudaStream_t. */
typedef struct CUstream_st *ferry_moe_stream_t;

enum ferry_moe_result {
    FERRY_MOE_SUCCESS = 0,
    FERRY_MOE_INVALID = 1, /* a bad argument, or a call out of turn */
    FERRY_MOE_NO_MEMORY = 2,
    FERRY_MOE_CUDA_ERROR = 3,
    FERRY_MOE_TOO_MANY_TOKENS = 4, /* if it is from ferry_moe_status, all the PE's tokens are NaN */
    FERRY_MOE_BAD_EXPERT = 5,      /* each token with such a choice is NaN */
    FERRY_MOE_NO_ROOM = 6,   /* the rows that did not fit were dropped, and their tokens are NaN */
    FERRY_MOE_MISMATCH = 7,  /* the members disagreed: no row arrived, and every token is NaN */
    FERRY_MOE_JOB_FAILED = 8 /* see shmemx_job_status. What was not finished by then is NaN */
};

enum ferry_moe_mode {
    FERRY_MOE_DECODE = 0, /* one hop, for the lowest latency */
    FERRY_MOE_PREFILL = 1 /* once to each node, through buffers of a bounded size */
};

enum ferry_moe_type {
    FERRY_MOE_BF16 = 1,
    FERRY_MOE_FP16 = 2,
    FERRY_MOE_FP32 = 3,
    FERRY_MOE_INT32 = 4,
    FERRY_MOE_INT64 = 5
};

enum ferry_moe_format {
    FERRY_MOE_OPAQUE = 0,    /* payload and scale bytes, delivered as they are */
    FERRY_MOE_E4M3_FP32 = 1, /* bf16 in; out come e4m3 and a float for each group */
    FERRY_MOE_E4M3_UE8M0 = 2 /* the same with a byte b for each group, which means 2^(b - 127) */
};

enum ferry_moe_scale_layout {
    FERRY_MOE_SCALES_BY_ROW = 0,   /* [capacity][bytes of a row's scales] */
    FERRY_MOE_SCALES_BY_COLUMN = 1 /* 4-byte words: [words][capacity], or [expert][words][stride] */
};

/* The same on every member. */
typedef struct ferry_moe_shape {
    size_t size;
    int32_t mode;
    int32_t max_tokens; /* that one PE dispatches at a time */
    int32_t hidden;
    int32_t experts;
    int32_t topk;
    int32_t channels;       /* exchanges that can be in flight at once; by default 2 */
    int32_t row_type;       /* of the experts' results; by default bf16 */
    int32_t partial_type;   /* of prefill's partial sums as they travel; by default row_type */
    size_t max_token_bytes; /* an opaque token's payload and scales; at least one row's size */
    size_t buffer_bytes;    /* prefill's buffers for one channel; by default up to 256 MiB */
    /* Host, [experts]: the member that holds each. By default each member has a consecutive range,
     * and the first experts % members have one more than the rest. */
    const int32_t *placement;
} ferry_moe_shape_t;

/* The members agree on `format`, `payload_bytes` and `scale_bytes`. The rest is each one's own. */
typedef struct ferry_moe_dispatch_args {
    size_t size;

    /* Routing. */
    int32_t count;               /* tokens, or their upper bound if there is a device_count */
    int32_t id_type;             /* by default int32 */
    const int32_t *device_count; /* optional */
    const void *ids;             /* [count][topk]; -1 skips a choice */
    const float *weights;        /* optional, [count][topk]; only to fill row_weights */
    int32_t reuse;               /* not 0: keep the handle's routing, and read no count or id */

    /* Tokens. */
    int32_t format;
    const void *tokens;
    size_t token_stride;  /* bytes from one token to the next; by default they are packed */
    size_t payload_bytes; /* opaque only; by default `hidden` elements of row_type */
    size_t scale_bytes;   /* opaque only */
    const void *scales;   /* opaque only, [count][scale_bytes] */

    /* Where rows go. An expert's rows are in order of member, token and choice. */
    int32_t capacity;  /* rows that each of the arrays below has room for */
    int32_t stride;    /* not 0: local expert i starts at row i * stride */
    int32_t alignment; /* otherwise each starts at the next multiple of this; by default 1 */
    int32_t scale_layout;
    void *rows;         /* [capacity][bytes of a payload] */
    void *row_scales;   /* needed if there are scales */
    float *row_weights; /* optional, [capacity] */
    int32_t *origins;   /* optional, [capacity]: (member * max_tokens + token) * topk + choice */
    int32_t *counts;    /* optional, [local experts] */
    int32_t *offsets;   /* optional, [local experts + 1]: each one's first row, and the end */

    int32_t max_sms;  /* not 0: use no more multiprocessors than this */
    int32_t reserved; /* 0 */
} ferry_moe_dispatch_args_t;

typedef struct ferry_moe_combine_args {
    size_t size;
    const void *rows;     /* [capacity][hidden] of row_type, placed as dispatch placed its rows */
    const float *weights; /* optional, [count][topk] */
    void *output;         /* [count][hidden]; a token that chose no expert gets zeros */
    int32_t output_type;  /* by default row_type */
    int32_t max_sms;
    /* Not 0: decode may send `rows` from where they are, so leave them unchanged until the stream
     * has passed the channel's next exchange. That spares a copy if they are from shmemg_malloc, or
     * in a registered buffer. */
    int32_t zero_copy;
    int32_t reserved; /* 0 */
} ferry_moe_combine_args_t;

/* What this PE has sent to other nodes since ferry_moe_create. Bytes include routing and flags. */
typedef struct ferry_moe_counters {
    size_t size;
    uint64_t dispatch_tokens;
    uint64_t dispatch_bytes;
    uint64_t combine_rows;
    uint64_t combine_bytes;
    uint64_t combine_staged_bytes; /* of decode's rows that were not sent by zero_copy */
} ferry_moe_counters_t;

/* Setting up */

/* The symmetric memory that a team of `members` needs on each PE. Local, and needs no shmem_init.
 */
int ferry_moe_workspace_size(const ferry_moe_shape_t *shape, int members, size_t *bytes);

/* Collective on the team, and fails on all members or none if their own arguments are valid.
 * `workspace` is `bytes` from shmemg_malloc, and is the library's until ferry_moe_destroy. A team
 * of all the job's PEs may pass NULL, and the library then allocates it. */
int ferry_moe_create(shmem_team_t team, const ferry_moe_shape_t *shape, void *workspace,
                     size_t bytes, ferry_moe_t *moe);

/* Collective. Waits for the device, frees the remaining handles too, and returns what
 * ferry_moe_status would have. */
int ferry_moe_destroy(ferry_moe_t moe);

/* Returns how many experts this PE holds. Unless NULL, the host array `ids` gets them, ascending.
 */
int ferry_moe_local_experts(ferry_moe_t moe, int32_t *ids);

/* Returns the member's node, from 0, or -1. A node is a set of PEs whose GPUs map one another. */
int ferry_moe_node(ferry_moe_t moe, int member);

/* Local. They allocate and free device memory, so call them outside a capture. Destroying
 * waits for the device. */
int ferry_moe_handle_create(ferry_moe_t moe, int channel, ferry_moe_handle_t *handle);
int ferry_moe_handle_destroy(ferry_moe_handle_t handle);

/* Exchanges. They only queue work, and so can be captured in a graph. On each channel, every member
 * makes the same sequence of them. They run in that order, whatever their streams. */

/* Delivers each token to the experts that it chose, and records the routing in the handle. */
int ferry_moe_dispatch(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                       ferry_moe_stream_t stream);

/* Gives each token the sum of its experts' rows. A handle serves any number of combines. */
int ferry_moe_combine(ferry_moe_handle_t handle, const ferry_moe_combine_args_t *args,
                      ferry_moe_stream_t stream);

/* Records the routing and fills `counts` and packed `offsets`, but moves no token. The last offset
 * is the capacity that a dispatch with `reuse` then needs. */
int ferry_moe_count(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                    ferry_moe_stream_t stream);

/* The halves of an exchange, in decode mode. A send waits for no peer, and its tokens or rows may
 * be reused once the stream has passed it, unless zero_copy is set. ferry_moe_receive has to be the
 * channel's next call, and fills the outputs; for a combine it also reads the weights. */
int ferry_moe_dispatch_send(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                            ferry_moe_stream_t stream);
int ferry_moe_combine_send(ferry_moe_handle_t handle, const ferry_moe_combine_args_t *args,
                           ferry_moe_stream_t stream);
int ferry_moe_receive(ferry_moe_handle_t handle, ferry_moe_stream_t stream);

/* Errors and counters */

/* Returns the first error that this PE's kernels have found since the last call, and forgets it.
 * Every combine that loses one of this PE's tokens counts as an error, wherever the cause lay. The
 * call does not wait, so synchronise the stream first. */
int ferry_moe_status(ferry_moe_t moe);

/* The message of this thread's latest error, valid until its next one. */
const char *ferry_moe_last_error(void);

/* Covers the exchanges that have finished. It copies from the device, so call it outside a capture.
 */
int ferry_moe_get_counters(ferry_moe_t moe, ferry_moe_counters_t *counters);

#ifdef __cplusplus
}
#endif

#endif
