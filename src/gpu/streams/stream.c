#include "gpu/streams/stream.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/runtime_state.h"
#include "driver/gpu.h"
#include "driver/stream_order.h"
#include "gpu/await.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "gpu/streams/launch.h"
#include "gpu/streams/messages.h"

// The launch that a thread is filling.
struct pending_launch {
    unsigned depth;    // of groups
    bool has_launched; // some of the open group
    struct stream_launch next;
};

// Each thread's is allocated: it is too large for thread-local storage, of which a library that
// dlopen loads gets little.
static pthread_key_t pending_key;

// What a launch is called if its steps are of several calls.
static const char several_calls[] = "shmemx_group_end";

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

enum status stream_check(const char *call)
{
    enum status status = runtime_check(call);
    if (unlikely(!status && !gpu_runtime_is_started()))
        return status_fail(STATUS_INVALID, call,
                           "the GPU heap has not started; first call shmemg_malloc, or pass "
                           "SHMEM_DEVICE_HOST_INIT to shmem_init_thread");
    return status;
}

enum status stream_check_symmetric(const char *call, const void *address, size_t length,
                                   struct symmetric *at)
{
    struct symmetric found;
    enum status status = symmetric_check(call, address, length, &found);
    if (unlikely(status))
        return status;
    if (unlikely(!gpu_view_of(found.segment)))
        return status_fail(STATUS_INVALID, call,
                           "%p is symmetric host memory, which streams cannot reach; use "
                           "shmemg_malloc, or shmemx_buffer_register_symmetric",
                           address);
    if (at)
        *at = found;
    return STATUS_OK;
}

enum status stream_check_local(const char *call, const char *name, const void *address)
{
    if (unlikely(!address))
        return status_fail(STATUS_INVALID, call, "%s is NULL", name);
    const struct segment *segment = segment_lookup_local((uintptr_t)address, 1).segment;
    if ((segment && gpu_view_of(segment)) ||
        likely(gpu.driver->inspect(address).kind != GPU_MEMORY_UNKNOWN))
        return STATUS_OK;
    enum status failure = failure_status(call);
    return failure ? failure
                   : status_fail(STATUS_INVALID, call,
                                 "%s (%p) is not memory that a kernel can use; take it from "
                                 "cudaMalloc or cudaMallocHost",
                                 name, address);
}

// Launches what an open group holds so far. A failure is the job's, which the group's end reports.
static void launch_part(struct pending_launch *own)
{
    if (!own->next.batch.launch.count)
        return;
    own->has_launched = true;
    stream_launch(&own->next, false);
}

static enum status launch_unless_in_group(const char *call, struct pending_launch *own)
{
    if (own->depth)
        return own->has_launched ? failure_status(call) : STATUS_OK;
    bool is_whole_call = !own->has_launched && own->next.call == call;
    own->has_launched = false;
    return own->next.batch.launch.count ? stream_launch(&own->next, is_whole_call)
                                        : failure_status(call);
}

static bool has_room(const struct ferry_batch *batch, const struct ferry_step *step)
{
    bool is_staged = ferry_step_is_staged(step);
    return is_staged == ferry_step_is_staged(batch->steps) &&
           batch->launch.count < (is_staged ? FERRY_STAGED_BATCH_STEPS : FERRY_BATCH_STEPS);
}

// Returns the calling thread's launch, with room for the step on this stream.
static struct pending_launch *launch_with_room(struct CUstream_st *stream,
                                               const struct ferry_step *step)
{
    struct pending_launch *own = own_launch();
    if (stream != own->next.stream || !has_room(&own->next.batch, step))
        launch_part(own);
    own->next.stream = stream;
    return own;
}

static void append(struct stream_launch *next, const char *call, const struct ferry_step *step)
{
    uint32_t index = next->batch.launch.count++;
    assert(index < FERRY_BATCH_STEPS);
    next->call = index && next->call != call ? several_calls : call;
    next->batch.steps[index] = *step;
}

enum status stream_queue(const char *call, struct CUstream_st *stream,
                         const struct ferry_step *step)
{
    struct pending_launch *own = launch_with_room(stream, step);
    append(&own->next, call, step);
    return launch_unless_in_group(call, own);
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
enum status stream_queue_shared(const char *call, struct CUstream_st *stream,
                                const struct ferry_step *step, struct stream_work work)
{
    struct pending_launch *own = launch_with_room(stream, step);
    struct stream_launch *next = &own->next;
    bool is_taken = next->work.bytes > FERRY_ONE_BLOCK_BYTES && !joins_shared(next, step);
    if (is_taken && work.bytes <= FERRY_ONE_BLOCK_BYTES && step->kind != FERRY_STEP_MESSAGE) {
        append(next, call, step);
    } else {
        if (is_taken)
            launch_part(own);
        append_shared(next, call, step, work);
    }
    return launch_unless_in_group(call, own);
}

// Adjacent messages have to share a launch. So when they end a full batch, this launches the steps
// before them, and moves the messages to the next batch.
static enum status make_room_for_message(const char *call, struct pending_launch *own)
{
    struct stream_launch *next = &own->next;
    struct ferry_batch *batch = &next->batch;
    uint32_t first = batch->launch.shared_from, run = FERRY_BATCH_STEPS - first;
    if (run == FERRY_BATCH_STEPS)
        return status_fail(STATUS_INVALID, call,
                           "a group can run at most %d sends and receives together; split it, "
                           "with each send in the same group as its receive",
                           FERRY_BATCH_STEPS);
    struct stream_work work = next->work;
    batch->launch.count = first;
    batch->launch.shared_from = batch->launch.shared_to = 0;
    next->work = (struct stream_work){0};
    launch_part(own);
    memmove(batch->steps, batch->steps + first, run * sizeof(*batch->steps));
    batch->launch.count = batch->launch.shared_to = run;
    next->work = work;
    return STATUS_OK;
}

enum status stream_queue_message(const char *call, struct CUstream_st *stream,
                                 const struct ferry_message *message)
{
    struct pending_launch *own = own_launch();
    struct stream_launch *next = &own->next;
    const struct ferry_step step = {FERRY_STEP_MESSAGE, .message = *message};
    next->batch.launch.slots = stream_messages_slots();
    bool is_full = next->batch.launch.count == FERRY_BATCH_STEPS && stream == next->stream &&
                   joins_shared(next, &step);
    enum status status = is_full ? make_room_for_message(call, own) : STATUS_OK;
    if (status)
        return status;
    size_t copies = stream_message_long_copies(message);
    struct stream_work work = {copies ? message->bytes : 0, .nonblocking = true,
                               .long_copies = copies};
    return stream_queue_shared(call, stream, &step, work);
}

void stream_group_start(void)
{
    own_launch()->depth++;
}

enum status stream_group_end(const char *call)
{
    struct pending_launch *own = own_launch();
    if (!own->depth)
        return status_fail(STATUS_INVALID, call,
                           "this thread has no group open; call shmemx_group_start first");
    own->depth--;
    return launch_unless_in_group(call, own);
}

void stream_drop_group(const char *call)
{
    struct pending_launch *own = own_launch();
    if (own->depth)
        job_fail(STATUS_INVALID, call,
                 "a group of stream calls is still open; call shmemx_group_end first");
    *own = (struct pending_launch){0};
}

// What names a team's work.
struct team_work {
    const void *handle;
    uint64_t context;
};

// `argument` is a team_work, or NULL for all work.
static int block_for(void *argument)
{
    const struct team_work *team = argument;
    if (!team)
        return stream_order_drain();
    return ferry_private_order_finish(stream_key_of_team(team->handle))
               ?: stream_order_finish_context(team->context);
}

static enum status await_work(const char *call, const char *awaited, struct team_work *team)
{
    if (!gpu_runtime_is_started())
        return STATUS_OK;
    launch_part(own_launch());
    if (!stream_succeeded(gpu_await(call, awaited, block_for, team)))
        return job_fail(STATUS_SYSTEM, call, "cannot wait for %s: %s", awaited, gpu_error());
    return failure_status(call);
}

enum status stream_drain(const char *call)
{
    return await_work(call, "the calls on streams", NULL);
}

enum status stream_finish_team(const char *call, const void *handle, uint64_t context)
{
    return await_work(call, "the team's calls on streams", &(struct team_work){handle, context});
}
