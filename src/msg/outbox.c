#include "msg/outbox.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "boot/boot.h"
#include "proxy/engine.h"
#include "proxy/lock.h"
#include "proxy/wait.h"

// An operation for the engine, and how much of it has been posted.
struct posting {
    enum request_kind kind;
    unsigned flags;
    struct symmetric remote;
    struct move *move; // without one, a put's data follows it in the backlog
    char *local;
    size_t length; // or what an atomic adds
    size_t posted;
};

struct outbox {
    struct context *context;
    int pe;
    // Postings lie between `start` and `end`. The PE's ring and its window of pieces bound them.
    char *backlog;
    size_t start, end, capacity;
    _Atomic bool has_backlog;
    struct move *first_posted, *last_posted; // the moves that the task has yet to end
    bool is_listed;
    struct outbox *next_listed;
};

static struct outbox *outboxes;       // by PE and lane
static struct lock lock;              // between the task and the holder of the message lock
static struct outbox *_Atomic listed; // those that the task has work for
static _Atomic uint64_t events;
static bool task_exists;

static struct outbox *outbox_of(enum lane lane, int pe)
{
    return &outboxes[(size_t)pe * LANES + lane];
}

// Returns whether the link has now taken all of it.
ALWAYS_INLINE bool try_post(struct outbox *outbox, struct posting *posting, char *local)
{
    if (posting->kind == REQUEST_ATOMIC) {
        struct atomic_op add = {FERRY_ATOMIC_ADD, sizeof(uint64_t), posting->length, 0};
        return engine_offer_atomic(outbox->context, outbox->pe, posting->remote, add,
                                   posting->flags);
    }
    struct symmetric remote = {posting->remote.segment, posting->remote.offset + posting->posted};
    size_t left = posting->length - posting->posted;
    local += posting->posted;
    if (posting->move)
        posting->posted +=
            engine_offer_transfer(outbox->context, outbox->pe, posting->kind, remote, local, left,
                                  posting->flags, &posting->move->ticket);
    else
        posting->posted +=
            engine_offer_put(outbox->context, outbox->pe, remote, local, left, posting->flags);
    return posting->posted == posting->length;
}

static size_t carried_bytes(const struct posting *posting)
{
    return posting->kind == REQUEST_PUT && !posting->move ? posting->length : 0;
}

static size_t backlog_bytes(const struct posting *posting)
{
    return sizeof(*posting) + round_up(carried_bytes(posting), _Alignof(struct posting));
}

// Needs `lock`.
static void add_posted(struct outbox *outbox, struct move *move)
{
    move->next = NULL;
    *(outbox->first_posted ? &outbox->last_posted->next : &outbox->first_posted) = move;
    outbox->last_posted = move;
}

// --- The task

static void post_backlog(struct outbox *outbox)
{
    if (outbox->start == outbox->end)
        return;
    while (outbox->start < outbox->end) {
        struct posting *posting = (struct posting *)(outbox->backlog + outbox->start);
        if (!try_post(outbox, posting, posting->move ? posting->local : (char *)(posting + 1)))
            return;
        if (posting->move)
            add_posted(outbox, posting->move);
        outbox->start += backlog_bytes(posting);
    }
    outbox->start = outbox->end = 0;
    // Pairs with the acquire in post_now, whose operation has to follow these.
    atomic_store_explicit(&outbox->has_backlog, false, memory_order_release);
}

// A link completes its operations in order.
static bool end_moves(struct outbox *outbox)
{
    bool has_ended = false;
    for (struct move *move;
         (move = outbox->first_posted) && (!move->ticket.link || engine_is_done(move->ticket));
         has_ended = true) {
        outbox->first_posted = move->next;
        // Pairs with the acquire in outbox_is_moving.
        atomic_store_explicit(&move->is_under_way, false, memory_order_release);
    }
    return has_ended;
}

static enum task_state step(struct engine_task *task)
{
    (void)task;
    if (!listed)
        return TASK_IDLE;
    bool has_events = false;
    struct outbox *left = NULL;
    lock_acquire(&lock);
    for (struct outbox *outbox = listed, *next; outbox; outbox = next) {
        next = outbox->next_listed;
        post_backlog(outbox);
        has_events |= end_moves(outbox);
        outbox->is_listed = outbox->end || outbox->first_posted;
        if (outbox->is_listed) {
            outbox->next_listed = left;
            left = outbox;
        }
    }
    listed = left;
    lock_release(&lock);
    events += has_events;
    if (has_events || !left)
        doorbell_signal_own(WAKE_FOR_MESSAGES);
    // Only the network can let it go further. TASK_ADVANCED would keep the proxy from parking.
    return left ? TASK_WAITING : TASK_IDLE;
}

static struct engine_task task = {.step = step};

// --- Posting

// Releases `lock`.
static void leave_to_task(struct outbox *outbox)
{
    if (!outbox->is_listed) {
        outbox->is_listed = true;
        outbox->next_listed = listed;
        listed = outbox;
    }
    lock_release(&lock);
    if (!task_exists)
        engine_add_task(&task);
    task_exists = true;
    engine_resume_tasks();
}

static void make_room(struct outbox *outbox, size_t bytes)
{
    if (outbox->end + bytes <= outbox->capacity)
        return;
    size_t kept = outbox->end - outbox->start;
    outbox->capacity = max_size(outbox->capacity, 2 * (kept + bytes));
    char *backlog = must_allocate(1, outbox->capacity);
    if (kept)
        memcpy(backlog, outbox->backlog + outbox->start, kept);
    free(outbox->backlog);
    outbox->backlog = backlog;
    outbox->start = 0;
    outbox->end = kept;
}

static NOINLINE void defer(struct outbox *outbox, const struct posting *posting)
{
    lock_acquire(&lock);
    make_room(outbox, backlog_bytes(posting));
    struct posting *kept = (struct posting *)(outbox->backlog + outbox->end);
    *kept = *posting;
    kept->flags |= ACCESS_NO_BURST;
    if (carried_bytes(posting))
        memcpy(kept + 1, posting->local, posting->length);
    outbox->end += backlog_bytes(posting);
    atomic_store_explicit(&outbox->has_backlog, true, memory_order_relaxed);
    leave_to_task(outbox);
}

// Defers what it cannot post, and then returns false.
ALWAYS_INLINE bool post_now(struct outbox *outbox, struct posting *posting)
{
    // Pairs with the release in post_backlog.
    if (!atomic_load_explicit(&outbox->has_backlog, memory_order_acquire) &&
        try_post(outbox, posting, posting->local))
        return true;
    defer(outbox, posting);
    return false;
}

void outbox_write(int pe, struct symmetric to, const void *source, size_t length, unsigned flags)
{
    post_now(outbox_of(LANE_RECORDS, pe),
             &(struct posting){REQUEST_PUT, flags, to, .local = (char *)source, .length = length});
}

void outbox_add(enum lane lane, int pe, struct symmetric word, uint64_t amount, unsigned flags)
{
    post_now(outbox_of(lane, pe), &(struct posting){REQUEST_ATOMIC, flags, word, .length = amount});
}

void outbox_move(struct move *move, enum request_kind kind, int pe, struct symmetric remote,
                 void *local, size_t length, unsigned flags)
{
    assert(kind != REQUEST_ATOMIC && !outbox_is_moving(move));
    struct outbox *outbox = outbox_of(LANE_PAYLOADS, pe);
    flags |= ACCESS_NO_BURST;
    move->ticket.link = NULL;
    atomic_store_explicit(&move->is_under_way, true, memory_order_relaxed);
    if (!post_now(outbox, &(struct posting){kind, flags, remote, move, local, length, 0}))
        return;
    if (!move->ticket.link) {
        atomic_store_explicit(&move->is_under_way, false, memory_order_relaxed);
        return;
    }
    lock_acquire(&lock);
    add_posted(outbox, move);
    leave_to_task(outbox);
}

uint64_t outbox_event_count(void)
{
    return events;
}

void outboxes_start(void)
{
    outboxes = must_allocate((size_t)job.n_pes * LANES, sizeof(*outboxes));
    for (int i = 0; i < job.n_pes * LANES; i++) {
        outboxes[i].context = i % LANES == LANE_RECORDS ? &message_context : &payload_context;
        outboxes[i].pe = i / LANES;
    }
}

static bool are_empty(void *unused)
{
    (void)unused;
    return !listed;
}

static void describe_backlog(void *unused, char *text, size_t size)
{
    (void)unused;
    const struct outbox *outbox = listed;
    snprintf(text, size, "PE %d to answer", outbox ? outbox->pe : job.pe);
}

void outboxes_stop(const char *call)
{
    wait_for_transfers(
        &(struct wait){call, WAKE_FOR_MESSAGES, are_empty, describe_backlog, .argument = NULL});
    access_quiet(call, &message_context);
    access_quiet(call, &payload_context);
    if (task_exists)
        engine_remove_task(&task);
    task_exists = false;
    listed = NULL;
    for (int i = 0; i < job.n_pes * LANES; i++)
        free(outboxes[i].backlog);
    free(outboxes);
}
