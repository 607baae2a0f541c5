// Orders work across CUDA streams: work that shares a key runs in the order in which it was queued,
// whatever its streams. gpu/streams/stream.c and the MoE library call these on the program's
// threads, outside the driver's enter and leave unless a comment says otherwise. A result of type
// int is 0 or a CUDA error.
//
// The exported functions are for the MoE library, and are no part of the ABI.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct CUstream_st;

enum order_kind {
    ORDER_UNUSED,
    ORDER_TEAM,
    ORDER_SEND,
    ORDER_RECEIVE,
    ORDER_CHANNEL, // of a MoE exchange
    ORDER_STREAM   // work that needs no order but its stream's, and that the host may wait for
};

struct order_key {
    enum order_kind kind;
    uint64_t id;
    uint64_t context; // of a team's send or receive (msg/context.h), and otherwise 0
};

static inline bool order_keys_equal(struct order_key a, struct order_key b)
{
    return a.id == b.id && a.kind == b.kind && a.context == b.context;
}

// The key of kind ORDER_STREAM for this stream, as the calling thread means it.
struct order_key order_key_of_stream(struct CUstream_st *stream);

// A stream, as it is during one call.
struct order_stream {
    struct CUstream_st *handle;
    uint64_t capture; // the id of its capture, or 0
    uint64_t id;      // its own, or 0 if that is unknown
};

struct order; // the record of a key

// These three are for use between the driver's enter and leave. Call `begin` for each key before
// queueing the work, and `end` after. `*order` is NULL for ORDER_STREAM in a capture.
int stream_order_inspect(struct CUstream_st *handle, struct order_stream *stream);
int stream_order_begin(struct order_key key, const struct order_stream *stream,
                       struct order **order);
int stream_order_end(struct order *order, const struct order_stream *stream);

// A small number, which passes to another key only once none of this key's work can run any more.
size_t stream_order_number(const struct order *order);

#pragma GCC visibility push(default)

// Call the first before queueing the work on `stream`, and the second after. The stream may be
// capturing. A graph's work counts as queued when the graph is launched.
int ferry_private_order_wait(struct order_key key, struct CUstream_st *stream);
int ferry_private_order_record(struct order_key key, struct CUstream_st *stream);

// Blocks until the key's work has run, and forgets the key. Graphs that used it must not be
// launched again.
int ferry_private_order_finish(struct order_key key);

#pragma GCC visibility pop

// The same for each key of a context, which is not 0.
int stream_order_finish_context(uint64_t context);

// Blocks until the work of every key has run.
int stream_order_drain(void);

// Before the GPU is closed, when nothing is queued.
void stream_order_stop(void);
