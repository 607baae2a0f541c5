// The wrapper's links. Each keeps a window of accepted operations, and passes them to the inner
// link when their turn comes. Time is counted in polls.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/log.h"
#include "boot/boot.h"
#include "control.h"
#include "proxy/context.h"
#include "wrapper.h"

#define WINDOW 64
#define MAX_ENDPOINTS 16
#define ROOM_BYTES 128 // for extend_am, behind each active message

struct operation {
    enum net_kind kind;
    struct net_key key;
    union {
        struct net_transfer transfer; // what is left of it
        struct net_atomic atomic;
        struct net_am am;
    };
    void *copy;          // of what the caller may reuse on return
    uint64_t unused_old; // for an atomic whose caller wants no result
    unsigned delay;      // polls until it is passed on
    uint64_t ticket;     // the inner link's count once it had all of this, or 0 until then
};

struct link {
    struct net_link outer;
    struct net_link *inner;
    struct link *next;
    struct net_am *extended; // the message that grows at `outer.room`, if that is set
    struct operation window[WINDOW];
};

// Endpoints are the inner transport's own. This is the wrapper's part of one.
struct shard {
    net_am_handler *handler;
    struct link *links;
    uint64_t random;
    struct net_watch wakeup; // readable while the wrapper holds something back
    bool ringing;
    bool put_off_an_am;
    bool refused;
};

static struct shard shards[MAX_ENDPOINTS];

static _Atomic uint64_t acknowledgements_left = EVERY_ACKNOWLEDGEMENT;
static _Atomic uint64_t accepted[NET_KINDS];

void ferry_private_test_acknowledge(uint64_t count)
{
    acknowledgements_left = count;
}

struct test_net_posted ferry_private_test_posted(bool reset)
{
    struct test_net_posted posted = {accepted[NET_WRITE], accepted[NET_READ], accepted[NET_ATOMIC],
                                     accepted[NET_AM]};
    for (int kind = 0; reset && kind < NET_KINDS; kind++)
        accepted[kind] = 0;
    return posted;
}

static bool take_acknowledgement(const struct net_link *link)
{
    uint64_t left = acknowledgements_left;
    if (link->channel == CHANNEL_COLLECTIVES || left == EVERY_ACKNOWLEDGEMENT)
        return true;
    return left > 0 && atomic_compare_exchange_strong(&acknowledgements_left, &left, left - 1);
}

static struct link *link_of(struct net_link *outer)
{
    return CONTAINER_OF(outer, struct link, outer);
}

static struct shard *shard_of(const struct net_link *link)
{
    return &shards[link->endpoint->index];
}

// A number below `bound`, which is always 0 without chaos.
static unsigned draw(struct shard *shard, size_t bound)
{
    shard->random = shard->random * 6364136223846793005U + 1442695040888963407U;
    return wrapper.chaos ? (unsigned)((shard->random >> 33) % bound) : 0;
}

static bool one_in(struct shard *shard, unsigned odds)
{
    return draw(shard, odds) == 1;
}

static void set_wakeup(struct shard *shard, bool ringing)
{
    eventfd_t count;
    if (ringing && !shard->ringing)
        eventfd_write(shard->wakeup.descriptor, 1);
    else if (!ringing && shard->ringing)
        eventfd_read(shard->wakeup.descriptor, &count);
    shard->ringing = ringing;
}

static void ignore_wakeup(struct net_watch *watch, uint32_t events)
{
    (void)watch;
    (void)events;
}

static enum net_status handler(struct net_link *inner, const void *message, size_t length,
                               void *reply, size_t reply_length)
{
    struct shard *shard = shard_of(inner);
    if (wrapper_serve_atomic(message, length, reply))
        return NET_SERVED;
    if (one_in(shard, 16)) {
        shard->put_off_an_am = true;
        set_wakeup(shard, true);
        return NET_LATER;
    }
    return shard->handler(inner->handler_state, message, length, reply, reply_length);
}

static struct net_endpoint *open_endpoint(const struct net_endpoint *common)
{
    if (common->index >= MAX_ENDPOINTS)
        fatal(NULL, "the test transport takes only %d endpoints", MAX_ENDPOINTS);
    struct shard *shard = &shards[common->index];
    *shard = (struct shard){
        .handler = common->handler,
        .random = (wrapper.seed << 32) + (uint64_t)job.pe * MAX_ENDPOINTS + (uint64_t)common->index,
        .wakeup = {eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC), ignore_wakeup},
    };
    struct net_endpoint intercepted = *common;
    intercepted.handler = handler;
    struct net_endpoint *endpoint = wrapper.inner->open_endpoint(&intercepted);
    net_watch(endpoint, &shard->wakeup, EPOLLIN);
    return endpoint;
}

static void close_endpoint(struct net_endpoint *endpoint)
{
    struct net_watch *wakeup = &shards[endpoint->index].wakeup;
    net_unwatch(endpoint, wakeup);
    close(wakeup->descriptor);
    wrapper.inner->close_endpoint(endpoint);
}

static struct net_link *open_link(const struct net_link *common, void *info)
{
    struct shard *shard = shard_of(common);
    struct link *link = must_allocate(1, sizeof *link);
    link->outer = *common;
    link->inner = wrapper.inner->open_link(common, info);
    if (!link->inner) {
        free(link);
        return NULL;
    }
    link->inner->handler_state = &link->outer;
    link->next = shard->links;
    shard->links = link;
    return &link->outer;
}

static int prepare_link(struct net_link *outer, const void *peer_info)
{
    return wrapper.inner->prepare_link(link_of(outer)->inner, peer_info);
}

static void connect_link(struct net_link *outer, const void *peer_info)
{
    wrapper.inner->connect_link(link_of(outer)->inner, peer_info);
}

static void adopt_socket(struct net_link *outer, int socket)
{
    wrapper.inner->adopt_socket(link_of(outer)->inner, socket);
    link_of(outer)->inner->up = true;
}

static int describe_link(const struct net_link *outer, char *names, size_t size)
{
    return wrapper.inner->describe_link(link_of((struct net_link *)outer)->inner, names, size);
}

static void close_link(struct net_link *outer)
{
    struct link *link = link_of(outer);
    struct link **place = &shard_of(outer)->links;
    while (*place != link)
        place = &(*place)->next;
    *place = link->next;
    wrapper.inner->close_link(link->inner);
    for (int i = 0; i < WINDOW; i++)
        free(link->window[i].copy);
    free(link);
}

// Returns the next place in the window, or NULL to refuse.
static struct operation *admit(struct net_link *outer, enum net_kind kind)
{
    struct shard *shard = shard_of(outer);
    if (!outer->up)
        fatal(NULL, "test transport: an operation was posted on a link that is not up");
    if (outer->posted - outer->completed == WINDOW)
        return NULL;
    if (one_in(shard, 8)) {
        shard->refused = true;
        set_wakeup(shard, true); // nothing else may be under way to wake a sleeper for its next try
        return NULL;
    }
    accepted[kind] += outer->channel != CHANNEL_COLLECTIVES;
    struct operation *operation = &link_of(outer)->window[outer->posted++ % WINDOW];
    *operation = (struct operation){.kind = kind, .delay = draw(shard, one_in(shard, 8) ? 40 : 3)};
    return operation;
}

static size_t post_transfer(struct net_link *outer, enum net_kind kind,
                            const struct net_transfer *transfer)
{
    struct operation *operation = admit(outer, kind);
    if (!operation)
        return 0;
    struct net_transfer *held = &operation->transfer;
    *held = *transfer;
    operation->key = *transfer->key;
    held->key = &operation->key;
    wrapper_translate(held);
    if (!held->region)
        held->length = min_size(held->length, 1 << 16);
    if (held->length > 32 && one_in(shard_of(outer), 4))
        held->length = 16 * (size_t)(1 + draw(shard_of(outer), held->length / 16 - 1));
    if (kind == NET_WRITE && !held->region) {
        operation->copy = must_allocate(1, held->length);
        held->local = memcpy(operation->copy, transfer->local, held->length);
    }
    return held->length;
}

static size_t post_write(struct net_link *outer, const struct net_transfer *transfer)
{
    return post_transfer(outer, NET_WRITE, transfer);
}

static size_t post_words(struct net_link *outer, const struct net_key *key, uint32_t width,
                         const struct net_word *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct net_word word = words[i];
        if (!post_write(outer,
                        &(struct net_transfer){key, word.offset, &word.value, .length = width}))
            return i;
    }
    return count;
}

static size_t post_read(struct net_link *outer, const struct net_transfer *transfer)
{
    return post_transfer(outer, NET_READ, transfer);
}

static bool post_atomic(struct net_link *outer, const struct net_atomic *atomic)
{
    struct operation *operation = admit(outer, NET_ATOMIC);
    if (!operation)
        return false;
    operation->atomic = *atomic;
    operation->key = *atomic->key;
    operation->atomic.key = &operation->key;
    if (!atomic->old)
        operation->atomic.old = &operation->unused_old;
    return true;
}

// As in net/rdma, the room lasts until the next active message or flush, and outlasts writes.
static void extend_am(struct net_link *outer, size_t length)
{
    struct operation *operation = &link_of(outer)->window[(outer->posted - 1) % WINDOW];
    link_of(outer)->extended = &operation->am;
    operation->am.payload = outer->room = (char *)operation->copy + length;
    outer->room_end = outer->room + ROOM_BYTES;
}

static void take_room_back(struct net_link *outer)
{
    struct net_am *am = link_of(outer)->extended;
    if (outer->room)
        am->payload_length = (size_t)(outer->room - (const char *)am->payload);
    outer->room = outer->room_end = NULL;
}

static bool post_am(struct net_link *outer, const struct net_am *am)
{
    take_room_back(outer);
    struct operation *operation = admit(outer, NET_AM);
    if (!operation)
        return false;
    char *copy = operation->copy =
        must_allocate(1, am->header_length + am->payload_length + ROOM_BYTES);
    operation->am = *am;
    operation->am.header = memcpy(copy, am->header, am->header_length);
    if (am->payload_length)
        operation->am.payload = memcpy(copy + am->header_length, am->payload, am->payload_length);
    return true;
}

// Returns whether the inner link now has all of the operation.
static bool pass_on(struct net_link *inner, struct operation *operation)
{
    if (operation->kind == NET_AM)
        return wrapper.inner->send_am(inner, &operation->am);
    if (operation->kind == NET_ATOMIC)
        return wrapper_post_atomic(inner, &operation->atomic);
    struct net_transfer *rest = &operation->transfer;
    size_t taken =
        (operation->kind == NET_WRITE ? wrapper.inner->write : wrapper.inner->read)(inner, rest);
    rest->local = (char *)rest->local + taken;
    rest->offset += taken;
    rest->length -= taken;
    return rest->length == 0;
}

// Passes on what is due among the flushed operations. Returns whether a delay holds any back.
static bool release(struct link *link)
{
    bool delayed = false;
    bool am_waits = false;
    for (uint64_t n = link->outer.completed; n < link->outer.sent; n++) {
        struct operation *operation = &link->window[n % WINDOW];
        if (operation->ticket || (operation->kind == NET_AM && am_waits))
            continue;
        if (operation->delay) {
            operation->delay--;
            delayed = true;
            am_waits |= operation->kind == NET_AM;
        } else if (pass_on(link->inner, operation)) {
            operation->ticket = link->inner->posted;
        } else {
            delayed = true;
            break;
        }
    }
    if (link->inner->sent != link->inner->posted)
        wrapper.inner->flush(link->inner);
    return delayed;
}

static bool can_retire(const struct link *link)
{
    uint64_t ticket = link->window[link->outer.completed % WINDOW].ticket;
    return link->outer.completed < link->outer.sent && ticket && ticket <= link->inner->completed;
}

static void retire(struct link *link)
{
    while (can_retire(link) && take_acknowledgement(&link->outer)) {
        struct operation *operation = &link->window[link->outer.completed % WINDOW];
        free(operation->copy);
        operation->copy = NULL;
        link->outer.completed++;
        link->outer.endpoint->activity++;
    }
}

static void flush(struct net_link *outer)
{
    take_room_back(outer);
    outer->sent = outer->posted;
    if (release(link_of(outer)))
        set_wakeup(shard_of(outer), true);
}

static bool poll_endpoint(struct net_endpoint *endpoint)
{
    struct shard *shard = &shards[endpoint->index];
    shard->put_off_an_am = false;
    endpoint->activity += shard->refused; // as if room had come free
    shard->refused = false;
    bool can_spare_a_look = wrapper.inner->poll(endpoint);
    bool holding = shard->put_off_an_am;
    for (struct link *link = shard->links; link; link = link->next) {
        holding |= release(link);
        retire(link);
    }
    set_wakeup(shard, holding);
    return can_spare_a_look;
}

// The inner transport also takes completions when one of its descriptors is ready, after a poll.
static bool prepare_to_sleep(struct net_endpoint *endpoint)
{
    struct shard *shard = &shards[endpoint->index];
    bool trusted = wrapper.inner->prepare_to_sleep(endpoint);
    for (const struct link *link = shard->links; link; link = link->next)
        if (can_retire(link))
            set_wakeup(shard, true);
    return trusted;
}

void wrapper_fill_link_functions(struct net_transport *table)
{
    table->open_endpoint = open_endpoint;
    table->close_endpoint = close_endpoint;
    table->open_link = open_link;
    table->prepare_link = wrapper.inner->prepare_link ? prepare_link : NULL;
    table->connect_link = connect_link;
    table->adopt_socket = adopt_socket;
    table->close_link = close_link;
    table->describe_link = describe_link;
    table->write = post_write;
    table->write_words = wrapper.packs ? post_words : NULL;
    table->extend_am = wrapper.packs ? extend_am : NULL;
    table->notify = NULL;
    table->read = post_read;
    table->atomic = post_atomic;
    table->send_am = post_am;
    table->flush = flush;
    table->poll = poll_endpoint;
    table->prepare_to_sleep = prepare_to_sleep;
}
