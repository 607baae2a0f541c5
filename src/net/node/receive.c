// The target's end of node links: finds the queues that have work, checks each cell and serves it.
#include <stdlib.h>

#include "base/failure.h"
#include "base/tsan.h"
#include "boot/boot.h"
#include "net/node/queue.h"

// A queue is attended to until the endpoint has looked at this many cells since its last message.
// So the more queues there are to poll, the sooner the idle ones go.
#define IDLE_LOOKS 1024
// Of one queue, in a poll.
#define CELLS_PER_POLL (QUEUE_CELLS / 4)

static COLD struct inbox *reject_announcement(uint32_t number)
{
    job_fail(STATUS_SYSTEM, NULL,
             "a node peer announced an invalid queue (%u); a stray store may have damaged it",
             number);
    return NULL;
}

static struct inbox *open_inbox(struct node_endpoint *node, uint32_t number)
{
    struct queue *queue = queue_map(number);
    if (!queue)
        return reject_announcement(number);
    uint32_t rank = queue->rank, channel = queue->channel;
    struct mailbox *sender = mailbox_at(rank, queue->endpoint);
    if (!sender || channel >= NET_MAX_CHANNELS) {
        queue_unmap(queue);
        return reject_announcement(number);
    }
    struct inbox *inbox = must_allocate(1, sizeof(*inbox));
    inbox->link = (struct net_link){.endpoint = node->endpoint,
                                    .peer = job.local_pes[rank],
                                    .channel = (int)channel,
                                    .on_node = true};
    inbox->handler = node->handler;
    inbox->queue = queue;
    inbox->sender = sender;
    atomic_store_explicit(&node->in_use, true, memory_order_relaxed);
    return inbox;
}

static void make_room_for(struct node_endpoint *node, uint32_t number)
{
    if (number < node->inboxes_room)
        return;
    size_t room = 2 * (size_t)number;
    struct inbox **inboxes = must_allocate(room, sizeof(struct inbox *));
    for (size_t i = 0; i < node->inboxes_room; i++)
        inboxes[i] = node->inboxes[i];
    free(node->inboxes);
    node->inboxes = inboxes;
    node->inboxes_room = room;
}

// For a queue that has been announced. Returns NULL if that has made the job fail.
static struct inbox *inbox_of(struct node_endpoint *node, uint32_t number)
{
    if (number < node->inboxes_room && node->inboxes[number])
        return node->inboxes[number]->attended ? reject_announcement(number)
                                               : node->inboxes[number];
    struct inbox *inbox = open_inbox(node, number);
    if (!inbox)
        return NULL;
    make_room_for(node, number);
    return node->inboxes[number] = inbox;
}

static NOINLINE void take_announcements(struct node_endpoint *node)
{
    // Pairs with the compare-and-swap in announce.
    for (uint32_t number = atomic_exchange(&node->mailbox->announced, 0); number;) {
        struct inbox *inbox = inbox_of(node, number);
        if (!inbox)
            return;
        inbox->attended = true;
        inbox->idle_looks = 0;
        inbox->next_attended = node->attended;
        node->attended = inbox;
        node->n_attended++;
        number = inbox->queue->next_announced;
    }
}

static bool has_message(const struct inbox *inbox)
{
    // Pairs with the release in stamp_last.
    return atomic_load_explicit(&cell_of(inbox->queue, inbox->served)->stamp,
                                memory_order_acquire) == stamp_posted(inbox->served);
}

static bool lies_in_queue(size_t offset, size_t length)
{
    return offset % 8 == 0 && offset + length <= offsetof(struct queue, attended);
}

// Returns false if the handler has put the message off, or it is invalid.
static bool serve_cell(struct inbox *inbox)
{
    struct cell *cell = cell_of(inbox->queue, inbox->served);
    // Each is read once, so that what is checked is what is used.
    const volatile struct cell *fields = cell;
    size_t message_at = fields->message_at, length = fields->length;
    size_t reply_at = fields->reply_at, reply_length = fields->reply_length;
    char *base = (char *)inbox->queue;
    enum net_status answer = NET_INVALID;
    tsan_acquire(TSAN_FROM_NODE);
    if (likely(lies_in_queue(message_at, length) && lies_in_queue(reply_at, reply_length) &&
               length <= NET_AM_HEADER_MAX + NET_AM_PAYLOAD_MAX &&
               reply_length <= NET_AM_PAYLOAD_MAX))
        answer = inbox->handler(&inbox->link, base + message_at, length,
                                reply_length ? base + reply_at : NULL, reply_length);
    if (unlikely(answer == NET_INVALID))
        job_fail(STATUS_SYSTEM, NULL,
                 "PE %d sent an invalid request (%zu bytes at %zu, for a reply of %zu at %zu)",
                 inbox->link.peer, length, message_at, reply_length, reply_at);
    inbox->stalled = answer != NET_SERVED;
    if (unlikely(inbox->stalled))
        return false;
    tsan_release(TSAN_FROM_NETWORK);
    // Pairs with the acquire in queue_has_answer. As a fence, it also keeps the order of two puts
    // for a thread that reads the later one with an acquire load.
    atomic_thread_fence(memory_order_release);
    atomic_store_explicit(&cell->stamp, stamp_served(inbox->served++), memory_order_relaxed);
    return true;
}

// There is a message.
static void serve_queue(struct inbox *inbox)
{
    uint64_t first = inbox->served;
    inbox->idle_looks = 0;
    while (serve_cell(inbox) && inbox->served - first < CELLS_PER_POLL && has_message(inbox))
        continue;
    if (inbox->served == first)
        return;
    inbox->link.endpoint->activity++;
    // Pairs with the fence in node_prepare_to_sleep: the sender sees the stamps, or this sees that
    // it sleeps.
    atomic_thread_fence(memory_order_seq_cst);
    wake_if_asleep(inbox->link.endpoint->node, inbox->sender);
}

// Returns false if a message has come meanwhile, whose sender takes the queue for attended.
static NOINLINE bool stop_attending(struct inbox *inbox)
{
    // The release lets the sender change `next_announced`, and pairs with the exchange in announce.
    atomic_store_explicit(&inbox->queue->attended, false, memory_order_release);
    // Pairs with the fence in queue_flush.
    atomic_thread_fence(memory_order_seq_cst);
    inbox->attended = has_message(inbox) && !atomic_exchange(&inbox->queue->attended, true);
    return !inbox->attended;
}

void inboxes_poll(struct node_endpoint *node)
{
    if (unlikely(atomic_load_explicit(&node->mailbox->announced, memory_order_relaxed)))
        take_announcements(node);
    for (struct inbox **cursor = &node->attended; *cursor;) {
        struct inbox *inbox = *cursor;
        if (has_message(inbox)) {
            serve_queue(inbox);
        } else if ((inbox->idle_looks += node->n_attended) >= IDLE_LOOKS && stop_attending(inbox)) {
            *cursor = inbox->next_attended;
            node->n_attended--;
            continue;
        }
        cursor = &inbox->next_attended;
    }
}

bool inboxes_have_work(const struct node_endpoint *node)
{
    for (const struct inbox *inbox = node->attended; inbox; inbox = inbox->next_attended)
        if (!inbox->stalled && has_message(inbox))
            return true;
    return atomic_load_explicit(&node->mailbox->announced, memory_order_relaxed);
}

bool inboxes_are_stalled(const struct node_endpoint *node)
{
    for (const struct inbox *inbox = node->attended; inbox; inbox = inbox->next_attended)
        if (inbox->stalled)
            return true;
    return false;
}

void inboxes_close(struct node_endpoint *node)
{
    for (size_t number = 0; number < node->inboxes_room; number++) {
        if (node->inboxes[number])
            queue_unmap(node->inboxes[number]->queue);
        free(node->inboxes[number]);
    }
    free(node->inboxes);
}
