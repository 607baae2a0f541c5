#include "gpu/streams/stream.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/runtime_state.h"
#include "driver/gpu.h"
#include "driver/stream_order.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "gpu/streams/launch.h"
#include "gpu/streams/messages.h"

// The launch that a thread is filling.
struct pending_launch {
    unsigned depth; // of groups
    struct stream_launch next;
};

// Each thread's is allocated: it is too large for thread-local storage, of which a library that
// dlopen loads gets little.
static pthread_key_t pending_key;

static void create_key(void)
{
    if (pthread_key_create(&pending_key, free))
        fatal(NULL, "the process has no key left for thread-specific data");
}

static struct pending_launch *own_launch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct pending_launch *own = pthread_getspecific(pending_key);
    if (!own) {
        own = must_allocate(1, sizeof(*own));
        pthread_setspecific(pending_key, own);
    }
    return own;
}

void stream_require(const char *call)
{
    runtime_require(call);
    if (unlikely(!gpu_runtime_is_started()))
        fatal(call, "the GPU heap has not started; first call shmemg_malloc, or pass "
                    "SHMEM_DEVICE_HOST_INIT to shmem_init_thread");
}

struct symmetric stream_require_symmetric(const char *call, const void *address, size_t length)
{
    struct symmetric at = symmetric_require(call, address, length);
    if (unlikely(!gpu_view_of(at.segment)))
        fatal(call,
              "%p is symmetric host memory, which streams cannot reach; use shmemg_malloc, or "
              "shmemx_buffer_register_symmetric",
              address);
    return at;
}

void stream_require_local(const char *call, const char *name, const void *address)
{
    if (unlikely(!address))
        fatal(call, "%s is NULL", name);
    const struct segment *segment = segment_lookup_local((uintptr_t)address, 1).segment;
    if (segment && gpu_view_of(segment))
        return;
    if (unlikely(gpu.driver->inspect(address).kind == GPU_MEMORY_UNKNOWN))
        fatal(call,
              "%s (%p) is not memory that a kernel can use; take it from cudaMalloc or "
              "cudaMallocHost",
              name, address);
}

static void launch(struct stream_launch *next)
{
    if (!next->batch.launch.count)
        return;
    stream_require(next->call);
    stream_launch(next);
}

static void launch_unless_in_group(struct pending_launch *own)
{
    if (!own->depth)
        launch(&own->next);
}

// Returns the calling thread's launch, with room for a step on this stream.
static struct pending_launch *launch_with_room(struct CUstream_st *stream)
{
    struct pending_launch *own = own_launch();
    if (stream != own->next.stream || own->next.batch.launch.count == FERRY_BATCH_STEPS)
        launch(&own->next);
    own->next.stream = stream;
    return own;
}

static void append(struct stream_launch *next, const char *call, const struct ferry_step *step)
{
    uint32_t index = next->batch.launch.count++;
    assert(index < FERRY_BATCH_STEPS);
    next->call = index && next->call != call ? "shmemx_group_end" : call;
    next->batch.steps[index] = *step;
}

void stream_queue(const char *call, struct CUstream_st *stream, const struct ferry_step *step)
{
    struct pending_launch *own = launch_with_room(stream);
    append(&own->next, call, step);
    launch_unless_in_group(own);
}

// Whether the step can run beside the launch's shared steps.
static bool joins_shared(const struct stream_launch *next, const struct ferry_step *step)
{
    const struct ferry_launch *launch = &next->batch.launch;
    if (!next->work.nonblocking || launch->shared_to != launch->count || stream_team_of(step))
        return false;
    bool shares_messages = next->batch.steps[launch->shared_from].kind == FERRY_STEP_MESSAGE;
    return shares_messages == (step->kind == FERRY_STEP_MESSAGE);
}

static void append_shared(struct stream_launch *next, const char *call,
                          const struct ferry_step *step, struct stream_work work)
{
    if (!joins_shared(next, step)) {
        next->batch.launch.shared_from = next->batch.launch.count;
        next->work = (struct stream_work){0};
    }
    append(next, call, step);
    next->batch.launch.shared_to = next->batch.launch.count;
    next->work.bytes += min_size(work.bytes, SIZE_MAX - next->work.bytes);
    next->work.long_copies += work.long_copies;
    next->work.waits |= work.waits;
    next->work.nonblocking = work.nonblocking;
}

// A launch has one run of shared steps. A run that one block can do gives way to a later one. After
// a longer run, a short transfer is left to the block that closes the launch.
void stream_queue_shared(const char *call, struct CUstream_st *stream,
                         const struct ferry_step *step, struct stream_work work)
{
    struct pending_launch *own = launch_with_room(stream);
    struct stream_launch *next = &own->next;
    bool is_taken = next->work.bytes > FERRY_ONE_BLOCK_BYTES && !joins_shared(next, step);
    if (is_taken && work.bytes <= FERRY_ONE_BLOCK_BYTES && step->kind != FERRY_STEP_MESSAGE) {
        append(next, call, step);
    } else {
        if (is_taken)
            launch(next);
        append_shared(next, call, step, work);
    }
    launch_unless_in_group(own);
}

// Adjacent messages have to share a launch. So when they end a full batch, this launches the steps
// before them, and moves the messages to the next batch.
static void make_room_for_message(const char *call, struct stream_launch *next)
{
    struct ferry_batch *batch = &next->batch;
    uint32_t first = batch->launch.shared_from, run = FERRY_BATCH_STEPS - first;
    if (run == FERRY_BATCH_STEPS)
        fatal(call,
              "a group can run at most %d sends and receives together; split it, with each send "
              "in the same group as its receive",
              FERRY_BATCH_STEPS);
    struct stream_work work = next->work;
    batch->launch.count = first;
    batch->launch.shared_from = batch->launch.shared_to = 0;
    next->work = (struct stream_work){0};
    launch(next);
    memmove(batch->steps, batch->steps + first, run * sizeof(*batch->steps));
    batch->launch.count = batch->launch.shared_to = run;
    next->work = work;
}

void stream_queue_message(const char *call, struct CUstream_st *stream,
                          const struct ferry_message *message)
{
    struct stream_launch *next = &own_launch()->next;
    const struct ferry_step step = {FERRY_STEP_MESSAGE, .message = *message};
    next->batch.launch.slots = stream_messages_slots();
    if (next->batch.launch.count == FERRY_BATCH_STEPS && stream == next->stream &&
        joins_shared(next, &step))
        make_room_for_message(call, next);
    size_t copies = stream_message_long_copies(message);
    struct stream_work work = {copies ? message->bytes : 0, .nonblocking = true,
                               .long_copies = copies};
    stream_queue_shared(call, stream, &step, work);
}

void stream_group_start(void)
{
    own_launch()->depth++;
}

void stream_group_end(const char *call)
{
    struct pending_launch *own = own_launch();
    if (!own->depth)
        fatal(call, "this thread has no group open; call shmemx_group_start first");
    own->depth--;
    launch_unless_in_group(own);
}

void stream_require_no_group(const char *call)
{
    if (own_launch()->depth)
        fatal(call, "a group of stream calls is still open; call shmemx_group_end first");
}

void stream_drain(const char *call)
{
    if (!gpu_runtime_is_started())
        return;
    launch(&own_launch()->next);
    stream_require_success(call, "wait for the calls on streams", stream_order_drain());
}

void stream_finish_team(const char *call, const void *handle)
{
    if (!gpu_runtime_is_started())
        return;
    launch(&own_launch()->next);
    stream_require_success(call, "wait for the team's calls on streams",
                           ferry_private_order_finish(stream_key_of_team(handle)));
}
