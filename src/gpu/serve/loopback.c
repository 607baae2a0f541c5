// Serves the atomics that the NIC lacks, as an engine task that sends operations to this PE itself.
//
// The NIC's own atomics also act on 64-bit words, so those are changed by a compare-and-swap loop.
// Only this task applies atomics to a 32-bit word, one request at a time, by reading and writing at
// most those four bytes: a 64-bit swap around it could undo a kernel's store to its neighbour.
#include <string.h>

#include "boot/boot.h"
#include "gpu/serve/deferred.h"
#include "gpu/serve/serve.h"
#include "proxy/access.h"
#include "proxy/engine.h"

enum phase {
    PHASE_SWAP,  // 64 bits: `old` is the guess
    PHASE_READ,  // 32 bits
    PHASE_WRITE, // 32 bits: `old` has been read
};

static bool started;
static struct deferred_queue queue;
static uint64_t replies[MAX_DEFERRED];

static struct {
    struct deferred_request *deferred; // NULL between requests
    enum phase phase;
    bool posted;
    struct ticket ticket;
    uint64_t old;
    uint64_t word; // what the NIC returns, or writes
    struct word_change change;
} current;

// Posts the current phase's operation on the collectives' link, where no request is ever deferred.
// On the link that brought the request, it would wait behind that request.
static bool post(void)
{
    const struct request *request = &current.deferred->request;
    struct symmetric at = {current.deferred->segment, request->offset};
    if (current.phase == PHASE_READ)
        return engine_try_transfer(&collective_context, job.pe, REQUEST_GET, at, &current.old,
                                   request->length, &current.ticket);
    if (current.phase == PHASE_WRITE) {
        at.offset += current.change.offset;
        return engine_try_transfer(&collective_context, job.pe, REQUEST_PUT, at,
                                   (char *)&current.word + current.change.offset,
                                   current.change.length, &current.ticket);
    }
    uint64_t wanted = current.old;
    request_apply(request, &wanted);
    struct atomic_op swap = {FERRY_ATOMIC_COMPARE_SWAP, sizeof(uint64_t), wanted, current.old};
    return engine_try_atomic(&collective_context, job.pe, at, swap, &current.word, &current.ticket);
}

// Takes the result of the operation that has completed. Returns whether the request is done.
static bool conclude(void)
{
    if (current.phase == PHASE_SWAP) {
        bool guessed = current.word == current.old;
        current.old = current.word;
        return guessed;
    }
    if (current.phase == PHASE_WRITE)
        return true;
    current.phase = PHASE_WRITE;
    current.word = current.old;
    current.change = request_apply(&current.deferred->request, &current.word);
    return current.change.length == 0;
}

static bool take_next(void)
{
    current.deferred = deferred_next(&queue);
    if (!current.deferred)
        return false;
    current.phase = current.deferred->request.length == sizeof(uint64_t) ? PHASE_SWAP : PHASE_READ;
    current.old = 0;
    return true;
}

static enum task_state step(struct engine_task *task)
{
    (void)task;
    if (!current.deferred && !take_next())
        return TASK_IDLE;
    if (!current.posted) {
        current.posted = post();
        return current.posted ? TASK_ADVANCED : TASK_WAITING;
    }
    if (!engine_is_done(current.ticket))
        return TASK_WAITING;
    current.posted = false;
    if (conclude()) {
        memcpy(current.deferred->data, &current.old, sizeof(current.old));
        deferred_finish(current.deferred);
        current.deferred = NULL;
    }
    return TASK_ADVANCED;
}

static struct engine_task task = {.step = step};

bool loopback_start(void)
{
    if (!started) {
        deferred_init(&queue, (char *)replies, sizeof(*replies), engine_wake_tasks);
        engine_add_task(&task);
    }
    started = true;
    return true;
}

void loopback_stop(void)
{
    if (started)
        engine_remove_task(&task);
    started = false;
    memset(&current, 0, sizeof(current)); // a failed job leaves a request half done
}

enum net_status loopback_serve(struct segment *segment, const struct request *request, void **state)
{
    // In this mode the NIC itself moves the data.
    if (request->kind != REQUEST_ATOMIC)
        return NET_INVALID;
    return deferred_serve(&queue, segment, request, state);
}
