// Runs the part of kernels' barriers that the GPUs cannot: meeting the leaders of other cliques,
// and flushing. One goes like this:
// - The kernel puts a FERRY_OP_SYNC into a ring, and waits for its team's count
//   (device/barrier.cuh).
// - The ring's consumer calls start_sync, under a shard's lock, which only queues the barrier.
// - A task of the engine, `step`, takes the team's oldest barrier through the phases below. It runs
//   on the first proxy, or on a waiting thread of the host or the executor.
// - The task adds one to the count, in pinned memory, and the kernel goes on.
//
// A device team's number is its slot (slot.h).
#include <assert.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "coll/coll.h"
#include "coll/team.h"
#include "proxy/access.h"
#include "proxy/engine.h"
#include "proxy/kernel_poll.h"

enum phase {
    PHASE_ARRIVE, // the barrier itself (barrier.h)
    PHASE_POST_FLUSHES,
    PHASE_AWAIT_FLUSHES,
    PHASES
};

struct flush {
    struct ticket ticket;
    uint64_t word; // what it reads
};

// How far a team's oldest barrier has come.
struct barrier_state {
    enum phase phase;
    int next_flush;
    _Atomic int awaited; // a PE plus one, or 0
};

static struct {
    struct engine_task task;
    struct members flushed;
    struct barrier_state states[TEAM_SLOTS];
    struct flush *flushes; // by team, and then by PE of `flushed`
    uint64_t *finished;    // by team: the counts that kernels wait on
    size_t n_teams;
    _Atomic uint64_t queued[TEAM_SLOTS]; // barriers that have begun and not finished
    _Atomic uint64_t queued_in_all;
    _Atomic uint64_t busy[(TEAM_SLOTS + 63) / 64]; // a bit for each team that may have some
} device;

static bool start_sync(uint64_t slot)
{
    if (slot >= device.n_teams || !team_in_slot((int)slot))
        return false;
    // These pair with the loads in step, so that whoever sees the barrier sees what came before.
    atomic_fetch_add_explicit(&device.queued[slot], 1, memory_order_release);
    atomic_fetch_or(&device.busy[slot / 64], UINT64_C(1) << slot % 64);
    atomic_fetch_add(&device.queued_in_all, 1);
    // A host thread in a burst of puts consumes rings but steps no task, so only an executor's
    // thread, which does both, may leave the proxy parked.
    if (kernel_poll_lasts_for(clock_now()))
        engine_resume_tasks();
    else
        engine_wake_tasks();
    return true;
}

// Posts the next flush, or sees whether it is done. It is the same read as that of FERRY_OP_FLUSH.
static bool try_flush(struct barrier_state *at)
{
    struct flush *flush =
        &device.flushes[(at - device.states) * device.flushed.size + at->next_flush];
    if (at->phase == PHASE_AWAIT_FLUSHES)
        return engine_is_done(flush->ticket);
    struct symmetric heap = {&segments[SEGMENT_GPU], 0};
    return engine_try_transfer(&collective_context, device.flushed.pes[at->next_flush], REQUEST_GET,
                               heap, &flush->word, sizeof(flush->word), &flush->ticket);
}

// Returns the PE that the phase waits for, or -1 once it is over.
static int try_phase(struct barrier_state *at, struct barrier *barrier)
{
    if (at->phase == PHASE_ARRIVE)
        return barrier_advance(barrier) ? -1 : barrier_awaited(barrier);
    for (; at->next_flush < device.flushed.size; at->next_flush++)
        if (!try_flush(at))
            return device.flushed.pes[at->next_flush];
    at->next_flush = 0;
    return -1;
}

// Takes the team's oldest barrier as far as it can go now, and returns whether it moved.
static bool advance(int slot)
{
    assert(team_in_slot(slot) && coll_device_is_busy(slot));
    struct barrier *barrier = &team_in_slot(slot)->device_barrier;
    struct barrier_state *at = &device.states[slot];
    int stood_at = barrier->next + at->next_flush;
    for (enum phase first = at->phase; at->phase < PHASES; at->phase++) {
        int awaited = try_phase(at, barrier);
        atomic_store_explicit(&at->awaited, awaited + 1, memory_order_relaxed);
        if (awaited >= 0)
            return at->phase != first || barrier->next + at->next_flush != stood_at;
    }
    // The signals and flushes may have been dropped.
    if (job_has_failed())
        return false;
    at->phase = PHASE_ARRIVE;
    // Pairs with the load in coll_device_is_busy, after which the team may be freed.
    atomic_fetch_sub_explicit(&device.queued[slot], 1, memory_order_release);
    atomic_fetch_sub_explicit(&device.queued_in_all, 1, memory_order_relaxed);
    // Pairs with the kernel's acquire load of the count, in device/barrier.cuh.
    __atomic_store_n(&device.finished[slot], device.finished[slot] + 1, __ATOMIC_RELEASE);
    return true;
}

// Clears the team's bit if it has no barrier left.
static bool advance_if_busy(int slot)
{
    if (!coll_device_is_busy(slot)) {
        // Pairs with the OR in start_sync: either that sets the bit again, or this sees its count.
        atomic_fetch_and(&device.busy[slot / 64], ~(UINT64_C(1) << slot % 64));
        if (!coll_device_is_busy(slot))
            return false;
        atomic_fetch_or(&device.busy[slot / 64], UINT64_C(1) << slot % 64);
    }
    return advance(slot);
}

static enum task_state step(struct engine_task *task)
{
    (void)task;
    if (!atomic_load(&device.queued_in_all))
        return TASK_IDLE;
    bool advanced = false;
    for (int word = 0; word < (int)COUNT_OF(device.busy); word++)
        for (uint64_t bits = device.busy[word]; bits; bits &= bits - 1)
            advanced |= advance_if_busy(64 * word + __builtin_ctzll(bits));
    return advanced ? TASK_ADVANCED : TASK_WAITING;
}

void coll_start_device(uint64_t *finished, size_t n_teams, struct members flushed)
{
    device.flushed = flushed;
    if (flushed.size)
        device.flushes = must_allocate(n_teams * (size_t)flushed.size, sizeof(struct flush));
    device.task.step = step;
    device.finished = finished;
    device.n_teams = min_size(n_teams, TEAM_SLOTS);
    engine_let_peers_wake_tasks();
    engine_on_sync(start_sync);
    engine_add_task(&device.task);
}

bool coll_device_is_busy(int slot)
{
    // Pairs with the addition in start_sync, and the subtraction in advance.
    return atomic_load_explicit(&device.queued[slot], memory_order_acquire) != 0;
}

int coll_device_awaited(uint64_t slot)
{
    return slot < TEAM_SLOTS
               ? atomic_load_explicit(&device.states[slot].awaited, memory_order_relaxed) - 1
               : -1;
}

void coll_stop_device(void)
{
    engine_remove_task(&device.task);
    device.n_teams = 0;
    for (int slot = 0; slot < TEAM_SLOTS; slot++) {
        if (!coll_device_is_busy(slot))
            continue;
        atomic_store_explicit(&device.queued[slot], 0, memory_order_relaxed);
        device.states[slot].phase = PHASE_ARRIVE;
        device.states[slot].next_flush = 0;
        device.states[slot].awaited = 0;
    }
    free(device.flushes);
    device.flushes = NULL;
    atomic_store_explicit(&device.queued_in_all, 0, memory_order_relaxed);
}
