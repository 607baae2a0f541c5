#include "gpu/streams/launch.h"

#include <assert.h>
#include <string.h>

#include "base/log.h"
#include "base/span.h"
#include "driver/gpu.h"
#include "gpu/streams/grid.h"
#include "proxy/engine.h"

// Up to this size, the few blocks that may wait for the opening steps are done before a second,
// wider launch would be.
#define ONE_LAUNCH_BYTES ((size_t)1 << 20)

#define LAUNCHING "launch the library's kernel"

// The keys that a batch is ordered by. If its blocks need a state, that is the first key's.
struct keys {
    size_t count;
    struct order_key of[FERRY_BATCH_STEPS + 1];
};

void stream_require_success(const char *call, const char *action, int error)
{
    if (unlikely(error))
        fatal(call, "cannot %s: %s", action, gpu.driver->events->describe((unsigned)error));
}

static void require_launch(const struct stream_launch *next, bool succeeded)
{
    if (unlikely(!succeeded))
        fatal(next->call, "cannot " LAUNCHING ": %s", gpu_error());
}

bool stream_launch_shares_messages(const struct stream_launch *next)
{
    const struct ferry_launch *launch = &next->batch.launch;
    return launch->shared_from < launch->shared_to &&
           next->batch.steps[launch->shared_from].kind == FERRY_STEP_MESSAGE;
}

static void add_key(struct keys *keys, struct order_key key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (keys->of[i].kind == key.kind && keys->of[i].id == key.id)
            return;
    assert(keys->count < COUNT_OF(keys->of));
    keys->of[keys->count++] = key;
}

struct order_key stream_key_of_team(const void *handle)
{
    return (struct order_key){ORDER_TEAM, (uintptr_t)handle};
}

// Only messages with the same peer and tag can take one another's place.
static struct order_key key_of_message(const struct ferry_message *message)
{
    return (struct order_key){message->is_send ? ORDER_SEND : ORDER_RECEIVE,
                              (uint64_t)(uint32_t)message->pe << 32 | (uint32_t)message->tag};
}

static bool has_team(enum ferry_step_kind kind)
{
    return kind == FERRY_STEP_SYNC || kind == FERRY_STEP_BARRIER || kind == FERRY_STEP_ENTER ||
           kind == FERRY_STEP_MOVE || kind == FERRY_STEP_LEAVE;
}

// Two threads may race to use a message's key. So its state is only for shared messages, whose
// blocks claim it first.
static void find_keys(const struct stream_launch *next, struct keys *keys)
{
    const struct ferry_step *steps = next->batch.steps;
    const struct ferry_launch *launch = &next->batch.launch;
    keys->count = 0;
    if (stream_launch_shares_messages(next))
        add_key(keys, key_of_message(&steps[launch->shared_from].message));
    for (uint32_t i = 0; i < launch->count; i++)
        if (has_team(steps[i].kind))
            add_key(keys, stream_key_of_team(steps[i].collective.team));
    // Some event has to follow each launch, for stream_drain. Opening messages would give one, but
    // no state.
    bool has_messages = false;
    for (uint32_t i = 0; i < launch->count; i++)
        has_messages |= steps[i].kind == FERRY_STEP_MESSAGE;
    if (!keys->count && (!has_messages || next->work.bytes > FERRY_ONE_BLOCK_BYTES))
        add_key(keys, order_key_of_stream(next->stream));
    for (uint32_t i = 0; i < launch->count; i++)
        if (steps[i].kind == FERRY_STEP_MESSAGE)
            add_key(keys, key_of_message(&steps[i].message));
}

static uint32_t next_serial(void)
{
    static _Atomic uint32_t launches;
    return launches++ << 1 | 1;
}

// Launches the batch's first `count` steps, and takes them out of it.
static void launch_front(struct stream_launch *next, uint32_t count, struct step_grid grid)
{
    struct ferry_batch *batch = &next->batch;
    uint32_t rest = batch->launch.count - count;
    batch->launch.count = count;
    require_launch(next, step_kernel_launch(batch, grid, next->stream));
    memmove(batch->steps, batch->steps + count, rest * sizeof(*batch->steps));
    batch->launch.count = rest;
}

// The same for blocks that need not take turns.
static void launch_plain(struct stream_launch *next, uint32_t count, struct step_grid grid)
{
    struct ferry_launch *launch = &next->batch.launch;
    launch->shared_from = launch->serial = 0;
    launch->shared_to = count;
    launch->grid = NULL;
    if (count)
        launch_front(next, count, grid);
}

// Without a state, only the end of a launch can order the opening, shared and closing steps.
static void launch_steps(struct stream_launch *next, struct ferry_grid_state *state)
{
    struct ferry_launch *launch = &next->batch.launch;
    const struct stream_work work = next->work;
    const struct step_grid one_block = stream_grid_for(0, false);
    uint32_t opening = launch->shared_from, shared = launch->shared_to - opening;
    uint32_t closing = launch->count - opening - shared;
    bool messages = stream_launch_shares_messages(next);
    bool takes_turns = opening || closing || messages;
    if ((takes_turns && work.bytes <= FERRY_ONE_BLOCK_BYTES) || (messages && !state)) {
        launch_plain(next, launch->count, one_block);
        return;
    }
    if (!state || (!work.waits && work.bytes > ONE_LAUNCH_BYTES)) {
        launch_plain(next, opening, one_block);
        opening = 0;
    }
    struct step_grid grid = stream_grid_for(work.bytes, work.waits || opening);
    if (grid.blocks == 1) {
        launch_plain(next, launch->count, grid);
    } else if (!state || !(opening || closing || messages)) {
        launch_plain(next, shared, grid);
        launch_plain(next, closing, one_block);
    } else {
        launch->shared_from = opening;
        launch->shared_to = opening + shared;
        launch->serial = opening || messages ? next_serial() : 0;
        launch->grid = state;
        launch_front(next, launch->count, grid);
    }
}

static void launch_in_order(struct stream_launch *next)
{
    struct keys keys;
    struct order *orders[COUNT_OF(keys.of)];
    struct order_stream stream;
    find_keys(next, &keys);
    assert(keys.count > 0);
    stream_require_success(next->call, LAUNCHING, stream_order_inspect(next->stream, &stream));
    for (size_t i = 0; i < keys.count; i++)
        stream_require_success(next->call, LAUNCHING,
                               stream_order_begin(keys.of[i], &stream, &orders[i]));
    launch_steps(next, orders[0] ? stream_grid_state(stream_order_number(orders[0])) : NULL);
    for (size_t i = 0; i < keys.count; i++)
        stream_require_success(next->call, LAUNCHING, stream_order_end(orders[i], &stream));
}

void stream_launch(struct stream_launch *next)
{
    struct ferry_launch *launch = &next->batch.launch;
    assert(launch->count > 0);
    strncpy(launch->call, next->call, sizeof(launch->call) - 1);
    trace_span_begin(next->call);
    engine_note_launch();
    require_launch(next, step_kernel_is_usable() && gpu.driver->enter());
    launch_in_order(next);
    gpu.driver->leave();
    trace_span_end();
    launch->shared_from = launch->shared_to = 0;
    next->work = (struct stream_work){0};
}
