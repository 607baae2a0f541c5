#include "msg/progress.h"

#include <assert.h>
#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "msg/outbox.h"
#include "msg/peer.h"
#include "msg/staging.h"
#include "proxy/lock.h"

// Of one PE in one step, so that a fast sender cannot keep a receiver from returning.
#define MOST_RECORDS_PER_STEP 64

struct peer *peers; // NULL until the first use
bool *peer_is_busy;

static struct lock lock;
static _Atomic uint32_t *locked; // for lock_leave
static int first_served;         // rotates, so that no PE always finds the staging buffers taken

static void start(void)
{
    peers = must_allocate((size_t)job.n_pes, sizeof(*peers));
    peer_is_busy = must_allocate((size_t)job.n_pes, sizeof(*peer_is_busy));
    for (struct peer *peer = peers; peer < peers + job.n_pes; peer++) {
        TAILQ_INIT(&peer->queued);
        for (int size_class = 0; size_class < SIZE_CLASSES; size_class++)
            TAILQ_INIT(&peer->matched[size_class]);
    }
    first_served = 0;
    outboxes_start();
    msg_rings_start();
    transfers_start();
    match_start();
    staging_start();
}

bool progress_try_lock(void)
{
    if (!lock_try(&lock))
        return false;
    locked = &lock.held;
    return true;
}

void progress_lock(void)
{
    locked = lock_enter(&lock);
    if (unlikely(!peers))
        start();
}

void progress_unlock(void)
{
    lock_leave(&lock, locked);
}

bool progress_is_locked(void)
{
    return !lock_looks_free(&lock);
}

bool progress_is_contended(void)
{
    return atomic_load_explicit(&lock.contenders, memory_order_relaxed) != 0;
}

// After a match, an unexpected message stays in the ring until the next step. Its receive may well
// come first, and then saves it a copy. Once no receive is left, not even the next record is looked
// at: its sender may be writing it, and the cache miss would delay this PE's reply.
static bool take_records(int pe)
{
    bool has_matched = false;
    int taken = 0;
    for (; taken < MOST_RECORDS_PER_STEP && msg_ring_has_record(pe); taken++) {
        const struct record *record = msg_ring_peek(pe);
        if (record->kind == RECORD_PULL)
            send_take_pull(pe, record);
        else if (record->kind == RECORD_RELEASE)
            send_take_release(pe, record);
        else if (match_message(pe, record))
            has_matched = true;
        else if (has_matched)
            break;
        else
            match_keep(pe, record);
        msg_ring_consume(pe, record);
        if (has_matched && !match_wants(pe))
            return true;
    }
    return taken > 0;
}

static bool has_transfers(const struct peer *peer)
{
    return peer->n_matched || peer->gets.first || peer->pulls.first || peer->owed.first ||
           peer->puts.first || !TAILQ_EMPTY(&peer->queued);
}

static bool serve(int pe)
{
    bool worked = take_records(pe);
    // The message that a receive wants may be behind those that have used up the credit.
    if (msg_ring_is_stalled(pe) && match_wants(pe))
        msg_ring_grant_credit(pe);
    bool is_busy = has_transfers(&peers[pe]);
    if (is_busy) {
        worked |= pull_from(pe);
        worked |= send_queued(pe);
    }
    msg_ring_publish(pe, true);
    if (is_busy)
        worked |= send_answers(pe);
    peer_is_busy[pe] = (is_busy && has_transfers(&peers[pe])) || msg_ring_is_stalled(pe);
    return worked;
}

bool progress_step(void)
{
    assert(progress_is_locked());
    if (job_has_failed())
        return false;
    bool worked = false;
    int pe = first_served;
    for (int left = job.n_pes; left > 0; left--) {
        if (peer_is_busy[pe] || msg_ring_has_record(pe))
            worked |= serve(pe);
        pe = pe + 1 < job.n_pes ? pe + 1 : 0;
    }
    first_served = pe + 1 < job.n_pes ? pe + 1 : 0;
    return worked;
}

void progress_grant_credit(int pe)
{
    assert(progress_is_locked());
    bool any_pe = pe == SHMEMX_MSG_ANY_PE;
    for (int each = any_pe ? 0 : pe; each < (any_pe ? job.n_pes : pe + 1); each++)
        if (peer_is_busy[each] && msg_ring_is_stalled(each))
            msg_ring_grant_credit(each);
}

// Passes over the messages of destroyed teams.
static bool has_leftover(int pe)
{
    while (msg_ring_has_record(pe) && match_is_closed(msg_ring_peek(pe)->context))
        msg_ring_consume(pe, msg_ring_peek(pe));
    return msg_ring_has_record(pe);
}

static void report_leftovers(const char *call)
{
    if (transfers_in_background())
        log_notice(call, "%zu of this PE's sends and receives never finished",
                   transfers_in_background());
    int sender = match_any_sender();
    for (int pe = 0; pe < job.n_pes && sender < 0; pe++)
        if (has_leftover(pe))
            sender = pe;
    if (sender >= 0)
        log_notice(call, "a message from PE %d was never received", sender);
}

void progress_stop(const char *call)
{
    assert(progress_is_locked());
    outboxes_stop(call);
    if (!job_has_failed())
        report_leftovers(call);
    sends_stop();
    pieces_stop();
    match_stop();
    transfers_stop();
    msg_rings_stop();
    free(peer_is_busy);
    free(peers);
    peers = NULL;
}
