// Matches receives with messages. Whichever comes first waits for the other: a posted receive in
// the queue of its pattern, and an unexpected message in those of the four patterns that match it.
// So only the heads of queues are ever looked at. Forms of pattern that no receive or probe has
// used are left out.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "msg/context.h"
#include "msg/peer.h"
#include "msg/progress_thread.h"
#include "msg/queue.h"

// Entries for unexpected messages are recycled by the size of their payload, in powers of two.
#define SMALLEST_CLASS_BYTES ((size_t)32)
#define CLASSES 12
_Static_assert(SMALLEST_CLASS_BYTES << (CLASSES - 1) == LONGEST_EAGER, "the last class holds any");

// A pattern's form is the set of its wildcards.
enum {
    ANY_PE = 1,
    ANY_TAG = 2,
    ANY_MESSAGE = ANY_PE | ANY_TAG,
    FORMS = 4
};

struct unexpected {
    TAILQ_ENTRY(unexpected) in_all;
    TAILQ_ENTRY(unexpected) links[FORMS];
    struct queue *queues[FORMS];
    struct unexpected *next_spare;
    int pe;
    int size_class;
    struct record message; // an eager payload runs on past it
};

static struct unexpected *spare[CLASSES];
static size_t posted_by_form[FORMS];
static size_t n_posted;
static struct unexpected_list all; // of every context, in order
// A receive that was posted while no receive or message waited. It needs no queue, and is earlier
// than any that has one.
static struct transfer *oldest;
static unsigned used_forms; // a bit for each
// By slot: the context of its last team that has been destroyed. Later teams have greater ones.
static uint64_t closed_up_to[TEAM_SLOTS];

static unsigned form_of(struct pattern pattern)
{
    return (pattern.pe == SHMEMX_MSG_ANY_PE ? ANY_PE : 0) |
           (pattern.tag == SHMEMX_MSG_ANY_TAG ? ANY_TAG : 0);
}

static struct pattern pattern_for(unsigned form, int pe, const struct record *message)
{
    return (struct pattern){message->context, form & ANY_PE ? SHMEMX_MSG_ANY_PE : pe,
                            form & ANY_TAG ? SHMEMX_MSG_ANY_TAG : message->tag};
}

static struct pattern pattern_of(const struct transfer *receive)
{
    return (struct pattern){receive->message.context, receive->pe, receive->message.tag};
}

static struct unexpected *take_spare(size_t payload_bytes)
{
    assert(payload_bytes <= LONGEST_EAGER);
    int size_class = 0;
    while (SMALLEST_CLASS_BYTES << size_class < payload_bytes)
        size_class++;
    struct unexpected *unexpected = spare[size_class];
    if (unexpected)
        spare[size_class] = unexpected->next_spare;
    else
        unexpected = must_allocate(1, sizeof(*unexpected) + (SMALLEST_CLASS_BYTES << size_class));
    unexpected->size_class = size_class;
    return unexpected;
}

static void enqueue(struct unexpected *unexpected, unsigned form)
{
    unexpected->queues[form] = queue_open(pattern_for(form, unexpected->pe, &unexpected->message));
    TAILQ_INSERT_TAIL(&unexpected->queues[form]->unexpected, unexpected, links[form]);
}

static NOINLINE void start_using(unsigned form)
{
    used_forms |= 1U << form;
    for (struct unexpected *each = TAILQ_FIRST(&all); each; each = TAILQ_NEXT(each, in_all))
        enqueue(each, form);
}

// Comes before a look at the pattern's queue.
static struct pattern use(struct pattern pattern)
{
    if (unlikely(!(used_forms >> form_of(pattern) & 1)))
        start_using(form_of(pattern));
    return pattern;
}

static void join(struct transfer *receive, int pe, const struct record *message)
{
    pull_begin(receive, pe, message);
    msg_ring_return_credit(pe, message);
}

// A receive into nothing takes it, so that the send of an offer finishes. Returns false if there is
// no room for that.
static COLD bool try_drop(int pe, const struct record *message)
{
    if (transfers_reserve(NULL, 1))
        return false;
    struct msg_buffer nothing = msg_host_buffer(NULL, NULL, 0);
    struct transfer *receive =
        transfer_open(RECEIVE_POSTED, &nothing, &(struct msg_envelope){.pe = pe}, MSG_BACKGROUND);
    receive->has_request = false;
    join(receive, pe, message);
    msg_ring_publish(pe, true);
    if (message->kind == RECORD_OFFER)
        progress_thread_wake(true);
    return true;
}

bool match_is_closed(uint64_t context)
{
    int slot = msg_context_slot(context);
    return slot >= 0 && slot < TEAM_SLOTS && context <= closed_up_to[slot];
}

void match_keep(int pe, const struct record *message)
{
    if (unlikely(match_is_closed(message->context)) && try_drop(pe, message))
        return;
    size_t payload_bytes = message->kind == RECORD_EAGER ? message->eager_length : 0;
    struct unexpected *unexpected = take_spare(payload_bytes);
    unexpected->pe = pe;
    TAILQ_INSERT_TAIL(&all, unexpected, in_all);
    memcpy((char *)unexpected + offsetof(struct unexpected, message), message,
           max_size(sizeof(*message), RECORD_HEADER_BYTES + payload_bytes));
    for (unsigned form = 0; form < FORMS; form++)
        if (used_forms >> form & 1)
            enqueue(unexpected, form);
}

static void remove_unexpected(struct unexpected *unexpected)
{
    for (unsigned form = 0; form < FORMS; form++)
        if (used_forms >> form & 1)
            TAILQ_REMOVE(&unexpected->queues[form]->unexpected, unexpected, links[form]);
    TAILQ_REMOVE(&all, unexpected, in_all);
    unexpected->next_spare = spare[unexpected->size_class];
    spare[unexpected->size_class] = unexpected;
}

static struct unexpected *find_unexpected(struct pattern pattern)
{
    if (TAILQ_EMPTY(&all))
        return NULL;
    struct queue *queue = queue_find(use(pattern));
    return queue ? TAILQ_FIRST(&queue->unexpected) : NULL;
}

const struct record *match_find(uint64_t context, int tag, int *pe)
{
    const struct unexpected *unexpected = find_unexpected((struct pattern){context, *pe, tag});
    if (!unexpected)
        return NULL;
    *pe = unexpected->pe;
    return &unexpected->message;
}

int match_any_sender(void)
{
    return TAILQ_EMPTY(&all) ? -1 : TAILQ_FIRST(&all)->pe;
}

void match_close(uint64_t context)
{
    closed_up_to[msg_context_slot(context)] = context;
    const struct pattern any = {context, SHMEMX_MSG_ANY_PE, SHMEMX_MSG_ANY_TAG};
    for (struct unexpected *each;
         (each = find_unexpected(any)) && try_drop(each->pe, &each->message);)
        remove_unexpected(each);
}

static void count_posted(const struct transfer *receive, size_t change)
{
    n_posted += change;
    posted_by_form[form_of(pattern_of(receive))] += change;
    if (receive->pe != SHMEMX_MSG_ANY_PE)
        peers[receive->pe].posted += change;
}

void match_receive(struct transfer *receive)
{
    assert(receive->state == RECEIVE_POSTED);
    if (TAILQ_EMPTY(&all) && !n_posted) {
        oldest = receive;
        count_posted(receive, 1);
        return;
    }
    struct queue *queue = queue_open(use(pattern_of(receive)));
    struct unexpected *unexpected = TAILQ_FIRST(&queue->unexpected);
    if (unexpected) {
        join(receive, unexpected->pe, &unexpected->message);
        remove_unexpected(unexpected);
        msg_ring_publish(receive->pe, true);
    } else {
        receive->posted_in = &queue->posted;
        TAILQ_INSERT_TAIL(receive->posted_in, receive, link);
        count_posted(receive, 1);
    }
}

void match_withdraw(struct transfer *receive)
{
    assert(receive->state == RECEIVE_POSTED);
    if (receive == oldest)
        oldest = NULL;
    else
        TAILQ_REMOVE(receive->posted_in, receive, link);
    count_posted(receive, (size_t)-1);
}

static bool matches(struct pattern pattern, int pe, const struct record *message)
{
    return pattern.context == message->context &&
           (pattern.pe == pe || pattern.pe == SHMEMX_MSG_ANY_PE) &&
           (pattern.tag == message->tag || pattern.tag == SHMEMX_MSG_ANY_TAG);
}

static struct transfer *find_posted(int pe, const struct record *message)
{
    if (oldest && matches(pattern_of(oldest), pe, message))
        return oldest;
    struct transfer *earliest = NULL;
    for (unsigned form = 0; form < FORMS; form++) {
        struct queue *queue =
            posted_by_form[form] ? queue_find(pattern_for(form, pe, message)) : NULL;
        struct transfer *first = queue ? TAILQ_FIRST(&queue->posted) : NULL;
        if (first && (!earliest || first->handle < earliest->handle))
            earliest = first;
    }
    return earliest;
}

bool match_message(int pe, const struct record *message)
{
    struct transfer *earliest = find_posted(pe, message);
    if (!earliest)
        return false;
    match_withdraw(earliest);
    join(earliest, pe, message);
    return true;
}

bool match_wants(int pe)
{
    return peers[pe].posted || posted_by_form[ANY_PE] || posted_by_form[ANY_MESSAGE];
}

void match_start(void)
{
    memset(posted_by_form, 0, sizeof(posted_by_form));
    n_posted = 0;
    oldest = NULL;
    used_forms = 0;
    TAILQ_INIT(&all);
    queues_start();
}

void match_stop(void)
{
    while (!TAILQ_EMPTY(&all))
        remove_unexpected(TAILQ_FIRST(&all));
    for (int size_class = 0; size_class < CLASSES; size_class++) {
        for (struct unexpected *unexpected; (unexpected = spare[size_class]); free(unexpected))
            spare[size_class] = unexpected->next_spare;
    }
    queues_stop();
}
