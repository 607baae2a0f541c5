#include "links.h"

#include <assert.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/awake.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "check.h"
#include "info.h"
#include "proxy/backoff.h"

// After the last activity, a PE with a core to itself spins for so long. Linux may still have put
// its peer on that core, and a longer spin would then show as latency.
#define SPIN_TIME (2 * MICROSECOND)
// Then it yields between polls for so long.
#define YIELD_TIME (100 * MILLISECOND)
// How long a sleep lasts if nothing would wake it: in a wait that is timed, and in any other.
#define SHORT_SLEEP (50 * MICROSECOND)
#define LONG_SLEEP MILLISECOND
// One that would be woken ends only so that deadlines are checked.
#define WATCHED_SLEEP (20 * MILLISECOND)

_Alignas(4096) struct exposed exposed;

static struct {
    struct net_endpoint *endpoint;
    struct net_region *region;
    struct net_key *keys;
    int exchange_ended; // an eventfd, which ends a sleep
    uint64_t active_at;
} links;

struct exchange {
    const void *mine;
    size_t size;
    void *all;
    atomic_bool ended;
};

bool take_inbox(char *inbox, size_t bytes)
{
    assert(bytes <= BULK_BYTES);
    bool whole = memcmp(inbox, exposed.source, bytes) == 0;
    memset(inbox, 0, bytes);
    return whole;
}

static enum net_status answer_peer(struct net_link *link, const void *message, size_t length,
                                   void *reply, size_t reply_length)
{
    (void)link;
    const uint64_t *bytes = message;
    if (length != sizeof *bytes || *bytes > BULK_BYTES || reply_length != sizeof(int64_t))
        return NET_INVALID;
    int64_t answer = take_inbox(exposed.inbox, *bytes) ? job.pe : -1;
    memcpy(reply, &answer, sizeof answer);
    return NET_SERVED;
}

static void link_lost(const struct net_link *link, const char *message)
{
    fail_peer(link->peer, message);
}

// No byte is 0, and the period is prime, so a piece that is missing or misplaced shows.
static void fill_source(void)
{
    for (size_t i = 0; i < BULK_BYTES; i++)
        exposed.source[i] = (char)(1 + i % 251);
}

const char *links_open(void)
{
    struct net_reason why;
    fill_source();
    net_start(TOOL);
    links.region = net.transport->register_memory(
        &(struct net_memory){&exposed, sizeof exposed, .dmabuf = -1}, &why);
    if (!links.region)
        fatal(TOOL, "cannot register memory: %s", why.text);
    links.keys = boot_gather(&links.region->key, sizeof links.region->key);
    links.exchange_ended = net_require_descriptor(eventfd(0, EFD_CLOEXEC));
    net_open_endpoints(&links.endpoint, 1, answer_peer);
    net.on_loss = link_lost;
    return net.transport->name;
}

void links_close(void)
{
    net.closing = true;
    links_allgather(NULL, 0, NULL, links_sleep); // no PE hangs up before all expect it
    net.on_loss = NULL;
    net_close_endpoints(&links.endpoint, 1);
    net.transport->deregister_memory(links.region);
    net_stop();
    close(links.exchange_ended);
    free(links.keys);
}

struct net_link *links_to(int peer)
{
    assert(!on_same_node(job.pe, peer));
    return net_link_to(links.endpoint, peer, 0);
}

const struct net_key *links_key(int peer)
{
    return &links.keys[peer];
}

uint64_t links_deadline(void)
{
    // Longer than the link's own connect timeout, whose message says more.
    return awake_now() + clock_span(settings.connect_timeout) + 5 * SECOND;
}

bool links_ask(struct net_link *link, uint64_t bytes, int64_t *answer)
{
    return net.transport->send_am(
        link, &(struct net_am){&bytes, sizeof bytes, NULL, 0, answer, sizeof *answer});
}

size_t links_write_bulk(struct net_link *link, size_t posted, size_t total)
{
    for (size_t taken = 1; taken && posted < total; posted += taken) {
        size_t at = posted % BULK_BYTES;
        struct net_transfer rest = {.key = links_key(link->peer),
                                    .offset = offsetof(struct exposed, inbox) + at,
                                    .local = exposed.source + at,
                                    .region = links.region,
                                    .length = min_size(BULK_BYTES - at, total - posted),
                                    .lent = true};
        taken = net.transport->write(link, &rest);
    }
    return posted;
}

// Returns whether anything happened.
static bool poll_once(bool woken)
{
    uint64_t before = links.endpoint->activity;
    net_poll(links.endpoint, woken);
    net.transport->acknowledge(links.endpoint);
    if (!woken && links.endpoint->activity == before)
        return false;
    links_note_activity();
    return true;
}

static void sleep_and_poll(uint64_t unwatched, bool awaits_memory)
{
    struct pollfd ready[] = {{links.endpoint->epoll, POLLIN, 0}, {links.exchange_ended, POLLIN, 0}};
    bool watched = net.transport->prepare_to_sleep(links.endpoint) && !awaits_memory;
    struct timespec timeout = clock_duration(watched ? WATCHED_SLEEP : unwatched);
    ppoll(ready, COUNT_OF(ready), &timeout, NULL);
    poll_once(ready[0].revents != 0);
}

void links_sleep(void)
{
    sleep_and_poll(LONG_SLEEP, false);
}

void links_note_activity(void)
{
    links.active_at = clock_now();
}

static bool may_spin(void)
{
    return job.own_cores > 0 && clock_now() - links.active_at < SPIN_TIME;
}

static void let_others_run(bool awaits_memory)
{
    uint64_t now = clock_now();
    if (now - links.active_at > YIELD_TIME)
        sleep_and_poll(LONG_SLEEP, awaits_memory);
    else if (!backoff_yield(now))
        sleep_and_poll(SHORT_SLEEP, awaits_memory);
}

void links_poll(void)
{
    if (!poll_once(false) && !may_spin())
        let_others_run(false);
}

void links_pause(void)
{
    if (!may_spin())
        let_others_run(true);
}

static void *run_exchange(void *argument)
{
    struct exchange *exchange = argument;
    boot_allgather(exchange->mine, exchange->size, exchange->all);
    // Only a flag: pthread_join orders the results.
    atomic_store_explicit(&exchange->ended, true, memory_order_relaxed);
    eventfd_write(links.exchange_ended, 1);
    return NULL;
}

void links_allgather(const void *mine, size_t size, void *all, void (*serve)(void))
{
    struct exchange exchange = {mine, size, all, false};
    pthread_t thread = thread_start("ferry-check", run_exchange, &exchange);
    links_note_activity();
    while (!atomic_load_explicit(&exchange.ended, memory_order_relaxed))
        serve();
    pthread_join(thread, NULL);
    eventfd_read(links.exchange_ended, &(eventfd_t){0});
}
