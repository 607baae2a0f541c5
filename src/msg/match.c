// Pairs receives with messages. Whichever comes first waits in a list for the other.
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "msg/peer.h"

// Held messages are recycled by the size of their payload, in powers of two.
#define SMALLEST_CLASS_BYTES ((size_t)32)
#define CLASSES 9
_Static_assert(SMALLEST_CLASS_BYTES << (CLASSES - 1) == LONGEST_EAGER, "the last class holds any");

struct held {
    TAILQ_ENTRY(held) of_all;
    TAILQ_ENTRY(held) of_peer;
    int pe;
    int size_class;
    struct record message; // an eager payload runs on past it
};

static struct held_list all_held; // in order of arrival
static struct held_list spare[CLASSES];
static struct transfer_list posted_for_any_pe;

void match_start(void)
{
    TAILQ_INIT(&all_held);
    TAILQ_INIT(&posted_for_any_pe);
    for (int size_class = 0; size_class < CLASSES; size_class++)
        TAILQ_INIT(&spare[size_class]);
}

static void free_all(struct held_list *list)
{
    for (struct held *held = TAILQ_FIRST(list), *next; held; held = next) {
        next = TAILQ_NEXT(held, of_all);
        free(held);
    }
}

void match_stop(void)
{
    free_all(&all_held);
    for (int size_class = 0; size_class < CLASSES; size_class++)
        free_all(&spare[size_class]);
}

static struct held *take_spare(size_t payload_bytes)
{
    int size_class = 0;
    while (SMALLEST_CLASS_BYTES << size_class < payload_bytes)
        size_class++;
    struct held *held = TAILQ_FIRST(&spare[size_class]);
    if (held)
        TAILQ_REMOVE(&spare[size_class], held, of_all);
    else
        held = must_allocate(1, sizeof(*held) + (SMALLEST_CLASS_BYTES << size_class));
    held->size_class = size_class;
    return held;
}

static void hold(int pe, const struct record *message)
{
    size_t payload_bytes = message->kind == RECORD_EAGER ? message->length : 0;
    struct held *held = take_spare(payload_bytes);
    held->pe = pe;
    memcpy((char *)held + offsetof(struct held, message), message,
           max_size(sizeof(*message), RECORD_HEADER_BYTES + payload_bytes));
    TAILQ_INSERT_TAIL(&all_held, held, of_all);
    TAILQ_INSERT_TAIL(&peers[pe].held, held, of_peer);
}

static bool tag_matches(int wanted, const struct record *message)
{
    return wanted == SHMEMX_MSG_ANY_TAG || wanted == message->tag;
}

static struct held *find_held(int tag, int pe)
{
    bool any_pe = pe == SHMEMX_MSG_ANY_PE;
    struct held *held = TAILQ_FIRST(any_pe ? &all_held : &peers[pe].held);
    while (held && !tag_matches(tag, &held->message))
        held = any_pe ? TAILQ_NEXT(held, of_all) : TAILQ_NEXT(held, of_peer);
    return held;
}

const struct record *match_find(int tag, int *pe)
{
    const struct held *held = find_held(tag, *pe);
    if (!held)
        return NULL;
    *pe = held->pe;
    return &held->message;
}

static struct transfer_list *list_for(const struct transfer *receive)
{
    return receive->pe == SHMEMX_MSG_ANY_PE ? &posted_for_any_pe : &peers[receive->pe].posted;
}

static void join(struct transfer *receive, int pe, const struct record *message)
{
    pull_begin(receive, pe, message);
    channel_repay(pe, message);
}

void match_receive(struct transfer *receive)
{
    struct held *held = find_held(receive->message.tag, receive->pe);
    if (!held) {
        struct transfer_list *posted = list_for(receive);
        TAILQ_INSERT_TAIL(posted, receive, link);
        return;
    }
    join(receive, held->pe, &held->message);
    TAILQ_REMOVE(&all_held, held, of_all);
    TAILQ_REMOVE(&peers[held->pe].held, held, of_peer);
    TAILQ_INSERT_HEAD(&spare[held->size_class], held, of_all);
}

void match_withdraw(struct transfer *receive)
{
    struct transfer_list *posted = list_for(receive);
    TAILQ_REMOVE(posted, receive, link);
}

static struct transfer *find_posted(const struct transfer_list *posted,
                                    const struct record *message)
{
    struct transfer *receive = TAILQ_FIRST(posted);
    while (receive && !tag_matches(receive->message.tag, message))
        receive = TAILQ_NEXT(receive, link);
    return receive;
}

void match_message(int pe, const struct record *message)
{
    struct transfer *named = find_posted(&peers[pe].posted, message);
    struct transfer *any = find_posted(&posted_for_any_pe, message);
    struct transfer *earliest = named && (!any || named->handle < any->handle) ? named : any;
    if (!earliest) {
        hold(pe, message);
        return;
    }
    match_withdraw(earliest);
    join(earliest, pe, message);
}

bool match_wants(int pe)
{
    return !TAILQ_EMPTY(&peers[pe].posted) || !TAILQ_EMPTY(&posted_for_any_pe);
}
