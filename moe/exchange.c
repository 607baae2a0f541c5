// Dispatch, combine and their send and receive halves: which kernels each one queues. They run on
// the program's thread, and wait for nothing.
//
//     decode dispatch   send_tokens | receive_tokens
//     decode combine    send_rows | receive_rows
//     prefill           route (for a dispatch) | await_peers, prefill
//     count             route | await_peers
#include <assert.h>
#include <ferry/proxy.h>
#include <sys/param.h>

#include "api/private.h"
#include "arguments.h"
#include "backend.h"

#define SEND_WARPS_PER_SM 32
// Decode's receiving blocks take up to one in this many multiprocessors, which is enough to keep
// the GPU's memory busy. A small device gives them up to the second number.
#define RECEIVE_SHARE 4
#define FEW_RECEIVE_BLOCKS 8
#define CHOICES_PER_ROUTE_WARP 64

enum halves {
    SEND = 1,
    RECEIVE = 2,
    BOTH = SEND | RECEIVE
};

static int clamp(int64_t value, int most)
{
    return (int)MAX(1, MIN(value, most));
}

static int64_t divide_up(int64_t amount, int64_t unit)
{
    return (amount + unit - 1) / unit;
}

// A block runs on one multiprocessor, so a cap on those is a cap on blocks.
static int capped(const struct exchange *exchange, int blocks)
{
    int cap =
        exchange->operation == COMBINE ? exchange->combine.max_sms : exchange->dispatch.max_sms;
    return MIN(cap ? MIN(cap, blocks) : blocks, backend_most_blocks(exchange));
}

// Prefill runs for long, so it leaves room for the other channels.
static int stripe_blocks(const struct ferry_moe *moe, const struct exchange *exchange)
{
    int share = clamp(moe->multiprocessors / moe->shape.channels, MAX_STRIPES);
    return capped(exchange, clamp(exchange->layout.max_tokens, share));
}

static int sending_blocks(const struct ferry_moe *moe, const struct exchange *exchange,
                          int64_t wanted, int most_warps)
{
    return capped(exchange, clamp(wanted, moe->multiprocessors * SEND_WARPS_PER_SM / most_warps));
}

static int queue_route(const struct exchange *exchange, ferry_moe_stream_t stream)
{
    int64_t choices = (int64_t)exchange->dispatch.count * exchange->layout.topk;
    int warps = clamp(divide_up(choices, CHOICES_PER_ROUTE_WARP), MAX_ROUTE_WARPS);
    return backend_launch(KERNEL_ROUTE, 1, warps, exchange, stream);
}

// A block for each token, with a warp for each of its choices or enough to quantise it in one go.
static int queue_send_tokens(const struct ferry_moe *moe, struct exchange *exchange,
                             ferry_moe_stream_t stream)
{
    const struct layout *layout = &exchange->layout;
    int count = exchange->dispatch.count;
    int warps = clamp(MAX(layout->topk, divide_up(layout->hidden, 32L * PIECE)), SEND_TOKENS_WARPS);
    int64_t wanted = MAX(count, divide_up(layout->members, warps));
    if (spilled_tally_words(layout))
        wanted = MIN(wanted, MAX_ROUTE_WARPS);
    int blocks = sending_blocks(moe, exchange, wanted, SEND_TOKENS_WARPS);
    // Tokens that are packed at the same time gain nothing from leaving in separate runs.
    exchange->runs = clamp(divide_up(count, blocks), MAX_RUNS);
    return backend_launch(KERNEL_SEND_TOKENS, blocks, warps, exchange, stream);
}

// A warp for each row of an even routing.
static int queue_send_rows(const struct ferry_moe *moe, struct exchange *exchange,
                           ferry_moe_stream_t stream)
{
    int64_t rows = (int64_t)exchange->layout.max_tokens * exchange->layout.topk;
    int blocks = sending_blocks(moe, exchange, divide_up(rows, SEND_ROWS_WARPS), SEND_ROWS_WARPS);
    exchange->runs = MAX_RUNS;
    return backend_launch(KERNEL_SEND_ROWS, blocks, clamp(rows, SEND_ROWS_WARPS), exchange, stream);
}

static int queue_send(const struct ferry_moe *moe, struct exchange *exchange,
                      ferry_moe_stream_t stream)
{
    if (exchange->layout.mode == FERRY_MOE_DECODE && exchange->operation != COUNT)
        return exchange->operation == COMBINE ? queue_send_rows(moe, exchange, stream)
                                              : queue_send_tokens(moe, exchange, stream);
    bool routes = exchange->operation != COMBINE && !exchange->dispatch.reuse;
    return routes ? queue_route(exchange, stream) : 0;
}

// A warp for each row of an even routing, or for each slice of a token's sum. The blocks are large,
// so that they leave most multiprocessors wholly free while they wait.
static int queue_decode_receive(const struct ferry_moe *moe, const struct exchange *exchange,
                                ferry_moe_stream_t stream)
{
    const struct layout *layout = &exchange->layout;
    bool combines = exchange->operation == COMBINE;
    int64_t warps = combines ? exchange->dispatch.count * divide_up(layout->hidden, SLICE)
                             : (int64_t)layout->max_tokens * layout->topk;
    int most = MAX(moe->multiprocessors / RECEIVE_SHARE, FEW_RECEIVE_BLOCKS);
    int blocks = capped(exchange, clamp(divide_up(warps, AWAIT_WARPS), most));
    return backend_launch(combines ? KERNEL_RECEIVE_ROWS : KERNEL_RECEIVE_TOKENS, blocks,
                          clamp(divide_up(warps, blocks), RECEIVE_WARPS), exchange, stream);
}

static int queue_receive(const struct ferry_moe *moe, const struct exchange *exchange,
                         ferry_moe_stream_t stream)
{
    const struct layout *layout = &exchange->layout;
    if (layout->mode == FERRY_MOE_DECODE && exchange->operation != COUNT)
        return queue_decode_receive(moe, exchange, stream);
    int64_t slot_warps = divide_up((int64_t)layout->members * layout->max_local, 32);
    int error =
        backend_launch(KERNEL_AWAIT_PEERS, 1, clamp(slot_warps, AWAIT_WARPS), exchange, stream);
    if (error || exchange->operation == COUNT)
        return error;
    return backend_launch(KERNEL_PREFILL, exchange->stripe_blocks,
                          clamp(layout->max_tokens, PREFILL_WARPS), exchange, stream);
}

// Members match exchanges by their number on the channel, so these have to run in the order of the
// calls even if their streams become ready in another.
static int queue(const struct ferry_moe_handle *handle, enum halves halves,
                 ferry_moe_stream_t stream)
{
    struct host_channel *channel = &handle->moe->channels[handle->channel];
    ferry_proxy_wake();
    channel->sent.timeout_ms = ferry_private_timeout_ms();
    assert(halves == BOTH || handle->moe->shape.layout.mode == FERRY_MOE_DECODE);
    int error = ferry_private_order_wait(order_of(channel), stream);
    if (!error && halves & SEND)
        error = queue_send(handle->moe, &channel->sent, stream);
    if (!error && halves & RECEIVE)
        error = queue_receive(handle->moe, &channel->sent, stream);
    return error ? error : ferry_private_order_record(order_of(channel), stream);
}

// Whether a combine's rows are still as they were when its receive half sums them.
static bool rows_outlast_send(const struct exchange *exchange, enum halves halves)
{
    const ferry_moe_combine_args_t *args = &exchange->combine;
    const struct layout *layout = &exchange->layout;
    uintptr_t rows = (uintptr_t)args->rows, output = (uintptr_t)args->output;
    size_t sum_bytes = layout->hidden * type_size(args->output_type);
    bool overlap = rows < output + exchange->dispatch.count * sum_bytes &&
                   output < rows + (size_t)exchange->dispatch.capacity * layout->row_bytes;
    return args->zero_copy || (halves == BOTH && !overlap);
}

static int prepare(struct ferry_moe_handle *handle, enum operation operation, enum halves halves,
                   const void *args)
{
    struct ferry_moe *moe = handle->moe;
    struct host_channel *channel = &moe->channels[handle->channel];
    struct exchange *exchange = &channel->sent;
    if (channel->awaits_receive)
        return fail(FERRY_MOE_INVALID,
                    "channel %d has a send that still needs its ferry_moe_receive; exchanges that "
                    "overlap need handles on different channels",
                    handle->channel);
    *exchange = (struct exchange){.layout = moe->shape.layout,
                                  .team = moe->view,
                                  .channel = channel->channel,
                                  .routing = handle->routing,
                                  .operation = operation};
    int result = operation == COMBINE ? read_combine(handle, args, exchange)
                                      : read_dispatch(handle, args, exchange);
    if (result)
        return result;
    exchange->stripe_blocks = stripe_blocks(moe, exchange);
    exchange->waiting_blocks = ferry_private_waiting_blocks();
    exchange->own_rows_stay = operation == COMBINE && rows_outlast_send(exchange, halves);
    if (operation != COMBINE) {
        handle->routed = true;
        handle->dispatched = operation == DISPATCH;
        handle->count = exchange->dispatch.count;
        handle->capacity = exchange->dispatch.capacity;
    }
    return FERRY_MOE_SUCCESS;
}

static int start(const char *call, struct ferry_moe_handle *handle, enum operation operation,
                 enum halves halves, const void *args, ferry_moe_stream_t stream)
{
    enter_call(call);
    if (!handle)
        return fail(FERRY_MOE_INVALID, "the handle is NULL");
    if (halves == SEND && handle->moe->shape.layout.mode != FERRY_MOE_DECODE)
        return fail(FERRY_MOE_INVALID, "only decode mode has separate halves");
    int result = job_result() ?: prepare(handle, operation, halves, args);
    if (result)
        return result;
    struct host_channel *channel = &handle->moe->channels[handle->channel];
    int error = queue(handle, halves, stream);
    channel->awaits_receive = handle->awaits_receive = !error && halves == SEND;
    return cuda_result(error);
}

int ferry_moe_dispatch(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                       ferry_moe_stream_t stream)
{
    return start(__func__, handle, DISPATCH, BOTH, args, stream);
}

int ferry_moe_combine(ferry_moe_handle_t handle, const ferry_moe_combine_args_t *args,
                      ferry_moe_stream_t stream)
{
    return start(__func__, handle, COMBINE, BOTH, args, stream);
}

int ferry_moe_count(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                    ferry_moe_stream_t stream)
{
    return start(__func__, handle, COUNT, BOTH, args, stream);
}

int ferry_moe_dispatch_send(ferry_moe_handle_t handle, const ferry_moe_dispatch_args_t *args,
                            ferry_moe_stream_t stream)
{
    return start(__func__, handle, DISPATCH, SEND, args, stream);
}

int ferry_moe_combine_send(ferry_moe_handle_t handle, const ferry_moe_combine_args_t *args,
                           ferry_moe_stream_t stream)
{
    return start(__func__, handle, COMBINE, SEND, args, stream);
}

int ferry_moe_receive(ferry_moe_handle_t handle, ferry_moe_stream_t stream)
{
    enter_call(__func__);
    if (!handle || !handle->awaits_receive)
        return fail(FERRY_MOE_INVALID, "the handle has no send to receive");
    if (job_result())
        return FERRY_MOE_JOB_FAILED;
    struct host_channel *channel = &handle->moe->channels[handle->channel];
    int error = queue(handle, RECEIVE, stream);
    channel->awaits_receive = handle->awaits_receive = error != 0;
    return cuda_result(error);
}
