#include "gpu/streams/launch.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "base/failure.h"
#include "base/span.h"
#include "driver/gpu.h"
#include "gpu/await.h"
#include "gpu/streams/grid.h"
#include "gpu/streams/messages.h"
#include "proxy/engine.h"

// Up to this size, the few blocks that may wait for the opening steps are done before a second,
// wider launch would be.
#define ONE_LAUNCH_BYTES ((size_t)1 << 20)

// The keys that a batch is ordered by. If its blocks need a state, that is the first key's.
struct keys {
    size_t count;
    struct order_key of[FERRY_BATCH_STEPS + 1];
};

bool stream_succeeded(int error)
{
    return likely(!error) || gpu_fail("%s", gpu.driver->events->describe((unsigned)error));
}

static void add_key(struct keys *keys, struct order_key key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (order_keys_equal(keys->of[i], key))
            return;
    assert(keys->count < COUNT_OF(keys->of));
    keys->of[keys->count++] = key;
}

struct order_key stream_key_of_team(const void *handle)
{
    return (struct order_key){ORDER_TEAM, (uintptr_t)handle, 0};
}

// Only messages with the same context, peer and tag can take one another's place.
static struct order_key key_of_message(const struct ferry_message *message)
{
    return (struct order_key){message->is_send ? ORDER_SEND : ORDER_RECEIVE,
                              (uint64_t)(uint32_t)message->pe << 32 | (uint32_t)message->tag,
                              message->context};
}

const void *stream_team_of(const struct ferry_step *step)
{
    switch (step->kind) {
    case FERRY_STEP_COPY:
        return step->transfer.team;
    case FERRY_STEP_SYNC:
    case FERRY_STEP_BARRIER:
    case FERRY_STEP_ENTER:
    case FERRY_STEP_MOVE:
    case FERRY_STEP_LEAVE:
        return step->collective.team;
    case FERRY_STEP_LIST:
        return step->list.team;
    case FERRY_STEP_OPEN_STAGED:
    case FERRY_STEP_STAGED:
        return step->staged.team;
    default:
        return NULL;
    }
}

// Launches with one message key may race, when threads make them or launch their graphs at once.
// A pause is claimed first, but a phase is not. So such a key comes first only for long copies, or
// where the launch has one block.
static void find_keys(const struct stream_launch *next, struct keys *keys)
{
    const struct ferry_step *steps = next->batch.steps;
    const struct ferry_launch *launch = &next->batch.launch;
    bool has_messages = false;
    keys->count = 0;
    if (next->work.long_copies)
        add_key(keys, key_of_message(&steps[launch->shared_from].message));
    for (uint32_t i = 0; i < launch->count; i++) {
        if (stream_team_of(&steps[i]))
            add_key(keys, stream_key_of_team(stream_team_of(&steps[i])));
        has_messages |= steps[i].kind == FERRY_STEP_MESSAGE;
    }
    // Some event has to follow each launch, for stream_drain.
    if (!keys->count && (!has_messages || next->work.bytes > FERRY_ONE_BLOCK_BYTES))
        add_key(keys, order_key_of_stream(next->stream));
    for (uint32_t i = 0; i < launch->count; i++)
        if (steps[i].kind == FERRY_STEP_MESSAGE)
            add_key(keys, key_of_message(&steps[i].message));
}

// After a failure it launches nothing more of the batch.
static void launch_batch(struct stream_launch *next, const struct ferry_batch *batch,
                         struct step_grid grid)
{
    next->has_failed = next->has_failed || !step_kernel_launch(batch, grid, next->stream);
    next->has_begun |= !next->has_failed;
}

// Launches the batch's first `count` steps, and takes them out of it.
static void launch_front(struct stream_launch *next, uint32_t count, struct step_grid grid)
{
    struct ferry_batch *batch = &next->batch;
    uint32_t rest = batch->launch.count - count;
    batch->launch.count = count;
    launch_batch(next, batch, grid);
    memmove(batch->steps, batch->steps + count, rest * sizeof(*batch->steps));
    batch->launch.count = rest;
}

// The same for blocks that need not take turns.
static void launch_plain(struct stream_launch *next, uint32_t count, struct step_grid grid)
{
    struct ferry_launch *launch = &next->batch.launch;
    launch->shared_from = 0;
    launch->shared_to = count;
    launch->phase = NULL;
    if (count)
        launch_front(next, count, grid);
}

// One block serves the messages, and pauses for a wide launch at each long copy.
static void launch_long_messages(struct stream_launch *next, struct grid_state *state)
{
    const struct step_grid one_block = stream_grid_for(0, false);
    const struct step_grid wide = stream_grid_for(next->work.bytes, false);
    struct ferry_launch *launch = &next->batch.launch;
    const uint32_t count = launch->count;
    launch->phase = NULL;
    launch->pause = state ? &state->pause : NULL;
    const struct ferry_batch copy = {{.count = 1, .shared_to = 1, .pause = launch->pause},
                                     {{.kind = FERRY_STEP_LONG_COPY}}};
    launch->count = launch->shared_to;
    launch->pauses = true;
    for (size_t i = 0; state && i < next->work.long_copies; i++) {
        launch_batch(next, &next->batch, one_block);
        launch_batch(next, &copy, wide);
        launch->resumes = true;
    }
    launch->count = count;
    launch->pauses = false;
    launch_front(next, count, one_block);
    launch->resumes = false;
}

// Without a state, only the end of a launch can order the opening, shared and closing steps.
static void launch_steps(struct stream_launch *next, struct grid_state *state)
{
    struct ferry_launch *launch = &next->batch.launch;
    const struct stream_work work = next->work;
    const struct step_grid one_block = stream_grid_for(0, false);
    uint32_t opening = launch->shared_from, shared = launch->shared_to - opening;
    uint32_t closing = launch->count - opening - shared;
    if ((opening || closing) && work.bytes <= FERRY_ONE_BLOCK_BYTES) {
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
    } else if (!state || !(opening || closing)) {
        launch_plain(next, shared, grid);
        launch_plain(next, closing, one_block);
    } else {
        launch->shared_from = opening;
        launch->shared_to = opening + shared;
        launch->phase = &state->phase;
        launch_front(next, launch->count, grid);
    }
}

// The progress thread waits while messages are paused. A launch of another thread that came between
// theirs, on the stream or in its hardware queue, might wait for the progress thread in turn.
static void launch_unbroken(struct stream_launch *next, struct grid_state *state)
{
    static pthread_rwlock_t launching = PTHREAD_RWLOCK_INITIALIZER;
    if (next->work.long_copies) {
        pthread_rwlock_wrlock(&launching);
        launch_long_messages(next, state);
    } else {
        pthread_rwlock_rdlock(&launching);
        launch_steps(next, state);
    }
    pthread_rwlock_unlock(&launching);
}

static void note_sends(const struct ferry_batch *batch, bool is_captured)
{
    for (uint32_t i = 0; i < batch->launch.count; i++)
        if (batch->steps[i].kind == FERRY_STEP_MESSAGE && batch->steps[i].message.is_send)
            stream_messages_note_send(is_captured);
}

// On failure gpu_error has the cause.
static bool launch_in_order(struct stream_launch *next)
{
    struct keys keys;
    struct order *orders[COUNT_OF(keys.of)];
    struct order_stream stream;
    find_keys(next, &keys);
    assert(keys.count > 0);
    int error = stream_order_inspect(next->stream, &stream);
    note_sends(&next->batch, stream.capture != 0);
    size_t begun = 0;
    for (; !error && begun < keys.count; begun++)
        error = stream_order_begin(keys.of[begun], &stream, &orders[begun]);
    next->has_failed = !stream_succeeded(error);
    if (!error)
        launch_unbroken(next, orders[0] ? stream_grid_state(stream_order_number(orders[0])) : NULL);
    for (size_t i = 0; i < begun; i++) {
        error = stream_order_end(orders[i], &stream);
        next->has_failed = next->has_failed || !stream_succeeded(error);
    }
    return !next->has_failed;
}

static bool launch_on_device(struct stream_launch *next)
{
    if (!step_kernel_is_usable() || !gpu.driver->enter())
        return false;
    bool launched = launch_in_order(next);
    gpu.driver->leave();
    return launched;
}

static enum status launch_checked(struct stream_launch *next, bool can_refuse)
{
    struct ferry_launch *launch = &next->batch.launch;
    strncpy(launch->call, next->call, sizeof(launch->call) - 1);
    launch->timeout_ms = gpu_timeout_ms();
    next->has_begun = false;
    trace_span_begin(next->call);
    engine_note_launch();
    bool launched = launch_on_device(next);
    trace_span_end();
    if (likely(launched))
        return STATUS_OK;
    status_describe(next->call, "cannot launch the library's kernel: %s", gpu_error());
    return can_refuse && !next->has_begun ? STATUS_SYSTEM : failure_raise(STATUS_SYSTEM);
}

enum status stream_launch(struct stream_launch *next, bool can_refuse)
{
    struct ferry_launch *launch = &next->batch.launch;
    assert(launch->count > 0);
    enum status status = stream_check(next->call);
    if (likely(!status))
        status = launch_checked(next, can_refuse);
    launch->count = launch->shared_from = launch->shared_to = 0;
    next->work = (struct stream_work){0};
    return status;
}
