#include "gpu/streams/messages.h"

#include <assert.h>
#include <string.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/settings.h"
#include "driver/gpu.h"
#include "gpu/await.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "msg/context.h"
#include "msg/msg.h"
#include "msg/piece.h"
#include "msg/progress_thread.h"
#include "proxy/backoff.h"
#include "proxy/kernel_poll.h"

// A piece of a message takes one copy command.
#define STAGING_BYTES LONGEST_PIECE
// Up to this size one block is done before two more launches would be.
#define ONE_BLOCK_COPY_BYTES ((size_t)256 << 10)
// A receive's capacity may be far more than any message has, and CUDA queues only so many launches.
#define MOST_LONG_COPIES 128
// About what a kernel takes to notice a copy command and copy a small message.
#define SPIN_FOR (20 * MICROSECOND)
// About what it copies in a nanosecond between GPUs.
#define BYTES_PER_NANOSECOND 128

struct pinned_block {
    struct ferry_msg_slot slots[FERRY_MSG_SLOTS];
    char staging[STAGING_BYTES]; // under the message lock
};

// The progress thread's requests for the messages of one slot.
struct slot_requests {
    uint32_t count; // 0 while the slot is not being served
    uint32_t ended; // how many have finished, counting from the first
    uint64_t requests[FERRY_MSG_SLOT_MESSAGES];
};

static struct pinned_block *pinned;
static uint32_t *claims;
static struct slot_requests slot_requests[FERRY_MSG_SLOTS];

static _Atomic bool is_lent; // the executor's threads stand in for the progress thread

static _Atomic int64_t unstarted_sends; // of no meaning once a graph has one
static _Atomic bool has_captured_send;

// The executor's memory is the host's, so its kernels need no copy commands, and can move their
// messages themselves. Under FERRY_CPU_SEED they do as a GPU's, to show what could go wrong there.
static bool kernels_are_host_threads(void)
{
    return gpu.driver->lend_engine && !settings.cpu_seed;
}

bool stream_messages_create(void)
{
    pinned = gpu_allocate_pinned(sizeof(*pinned));
    claims = pinned ? gpu_allocate(FERRY_MSG_SLOTS * sizeof(*claims)) : NULL;
    return claims != NULL;
}

void stream_messages_destroy(void)
{
    gpu_release(claims);
    gpu_release_pinned(pinned, sizeof(*pinned));
    claims = NULL;
    memset(slot_requests, 0, sizeof(slot_requests)); // a failed job leaves some
    pinned = NULL;
    unstarted_sends = 0;
    has_captured_send = false;
}

void stream_messages_note_send(bool is_captured)
{
    if (is_captured)
        has_captured_send = true;
    else
        unstarted_sends++;
}

bool stream_messages_may_send(void)
{
    return has_captured_send || unstarted_sends;
}

// The acquire pairs with the fence in the kernel's release_word, and the release with the acquire
// in its await_host.

static uint32_t state_of(const struct ferry_msg_slot *slot)
{
    return __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE);
}

static void hand_over(struct ferry_msg_slot *slot, enum ferry_msg_state state)
{
    __atomic_store_n(&slot->state, state, __ATOMIC_RELEASE);
}

// Sends the kernel a copy command. The kernel is running and waits for nothing else, and nor do the
// launches that it may pause for. It cannot wake a thread, so this polls. In a failed job the
// kernel abandons its slot.
static void copy_by_kernel(const struct msg_buffer *buffer, void *dest, const void *source,
                           size_t length, enum ferry_msg_state kind)
{
    struct ferry_msg_slot *slot = buffer->owner;
    if (job_has_failed())
        return;
    assert(state_of(slot) == FERRY_MSG_POSTED || state_of(slot) == FERRY_MSG_COPIED);
    slot->command = (struct ferry_copy_command){dest, source, length};
    hand_over(slot, kind);
    for (uint64_t start = clock_now(); state_of(slot) != FERRY_MSG_COPIED && !job_has_failed();) {
        uint64_t now = clock_now();
        if (now - start < SPIN_FOR + length / BYTES_PER_NANOSECOND && backoff_has_own_core(now))
            continue;
        struct timespec pause = clock_duration(progress_backoff(now - start));
        nanosleep(&pause, NULL);
    }
}

static void read_buffer(const struct msg_buffer *buffer, size_t offset, void *host, size_t length)
{
    for (size_t done = 0; done < length; done += STAGING_BYTES) {
        size_t piece = min_size(length - done, STAGING_BYTES);
        copy_by_kernel(buffer, pinned->staging, buffer->data + offset + done, piece,
                       FERRY_MSG_COPY);
        memcpy((char *)host + done, pinned->staging, piece);
    }
}

static void write_buffer(const struct msg_buffer *buffer, size_t offset, const void *host,
                         size_t length)
{
    for (size_t done = 0; done < length; done += STAGING_BYTES) {
        size_t piece = min_size(length - done, STAGING_BYTES);
        memcpy(pinned->staging, (const char *)host + done, piece);
        copy_by_kernel(buffer, buffer->data + offset + done, pinned->staging, piece,
                       FERRY_MSG_COPY);
    }
}

static void copy_mapped(const struct msg_buffer *buffer, void *dest, const void *source,
                        size_t length)
{
    if (buffer->is_host)
        memcpy(dest, source, length);
    else
        copy_by_kernel(buffer, dest, source, length,
                       length > ONE_BLOCK_COPY_BYTES ? FERRY_MSG_LONG_COPY : FERRY_MSG_COPY);
}

static char *address_for_kernel(const struct msg_buffer *buffer, int pe, struct symmetric at,
                                size_t length)
{
    (void)buffer, (void)length;
    return gpu_view_address(at, pe);
}

static const char *call_of(const struct ferry_message *message)
{
    if (message->context != MSG_JOB_CONTEXT)
        return message->is_send ? "shmemx_team_send_on_stream" : "shmemx_team_recv_on_stream";
    return message->is_send ? "shmemx_msg_send_on_stream" : "shmemx_msg_recv_on_stream";
}

// A kernel has no caller that an error could return to.
static bool succeeds(enum status status)
{
    if (unlikely(status))
        failure_raise(status);
    return !status;
}

static enum status start(struct ferry_msg_slot *slot, const struct ferry_message *message,
                         uint64_t *request)
{
    static const struct msg_access access = {read_buffer, write_buffer, address_for_kernel,
                                             copy_mapped};
    // On a GPU only a CUDA call could tell that it is host memory, and might wait for the kernel.
    struct msg_buffer buffer = {.data = message->buffer,
                                .length = message->bytes,
                                .at = symmetric_lookup(message->buffer, message->bytes),
                                .access = &access,
                                .owner = slot,
                                .call = call_of(message),
                                .is_host = kernels_are_host_threads()};
    struct msg_envelope envelope = {message->context, message->tag, message->pe, message->member};
    if (!message->is_send)
        return msg_receive(&buffer, &envelope, MSG_BACKGROUND, request);
    enum status status = msg_send(&buffer, &envelope, MSG_BACKGROUND, request);
    unstarted_sends--;
    return status;
}

static bool try_end_next(struct ferry_msg_slot *slot, struct slot_requests *active)
{
    const struct ferry_message *message = &slot->messages[active->ended];
    uint64_t *request = &active->requests[active->ended];
    if (!succeeds(msg_collect(call_of(message), request,
                              message->status ? &slot->statuses[active->ended] : NULL)) ||
        *request != SHMEMX_MSG_REQUEST_NULL)
        return false;
    active->ended = (active->ended + 1) % active->count;
    __atomic_store_n(&slot->awaited, active->ended, __ATOMIC_RELAXED);
    if (active->ended == 0) {
        active->count = 0;
        hand_over(slot, FERRY_MSG_FINISHED);
    }
    return true;
}

static bool serve(struct ferry_msg_slot *slot, struct slot_requests *active)
{
    bool worked = !active->count && state_of(slot) == FERRY_MSG_POSTED;
    if (worked) {
        active->count = slot->count;
        assert(active->count > 0 && active->count <= FERRY_MSG_SLOT_MESSAGES);
        for (uint32_t i = 0; i < active->count; i++)
            if (!succeeds(start(slot, &slot->messages[i], &active->requests[i])))
                return false;
    }
    while (active->count && try_end_next(slot, active))
        worked = true;
    return worked;
}

static bool serve_all(void)
{
    bool worked = false;
    for (size_t i = 0; i < FERRY_MSG_SLOTS && !job_has_failed(); i++)
        worked |= serve(&pinned->slots[i], &slot_requests[i]);
    return worked;
}

static void await_kernels(void)
{
    gpu_await_kernels("shmem_finalize");
    if (atomic_exchange(&is_lent, false))
        gpu.driver->lend_engine(NULL);
}

// What arrives is dealt with before the engine's next turn, so that its acknowledgement can leave
// with the next kernel's message.
static bool run_in_kernel(void)
{
    bool worked = progress_thread_stand_in();
    if (!kernel_poll_run())
        return worked;
    progress_thread_stand_in();
    return true;
}

static void stop_in_kernel(void)
{
    progress_thread_hand_back();
    kernel_poll_stop();
}

// The receiver fetches a symmetric source. Whether the other side's buffer is symmetric is not
// known yet, so the copy of any other message may fall to either.
size_t stream_message_long_copies(const struct ferry_message *message)
{
    bool is_mapped =
        message->pe == SHMEMX_MSG_ANY_PE || gpu_view_of(gpu_heap.segment)->peers[message->pe];
    if (message->bytes <= ONE_BLOCK_COPY_BYTES || kernels_are_host_threads() || !is_mapped ||
        (message->is_send && symmetric_lookup(message->buffer, message->bytes).segment))
        return 0;
    return min_size((message->bytes - 1) / LONGEST_GPU_PIECE + 1, MOST_LONG_COPIES);
}

struct ferry_msg_slots stream_messages_slots(void)
{
    static const struct progress_source source = {serve_all, await_kernels};
    static const struct gpu_engine engine = {run_in_kernel, stop_in_kernel};
    progress_thread_watch(&source);
    if (kernels_are_host_threads() && !is_lent && !atomic_exchange(&is_lent, true))
        gpu.driver->lend_engine(&engine);
    return (struct ferry_msg_slots){pinned->slots, claims};
}
