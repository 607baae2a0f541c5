// Between nodes, a round trip is a read of one word, and bulk data goes by writes from registered
// memory, as many at once as the link takes.
#include "base/awake.h"
#include "check.h"
#include "links.h"
#include "medium.h"

// What is being waited for. Replies land here too, as one may come after its wait has ended.
static struct {
    struct net_link *link;
    uint64_t deadline;
    uint64_t word;
    int64_t answer;
} step;

static struct net_link *begin_step(int peer)
{
    step.deadline = 0;
    step.link = links_to(peer);
    return step.link;
}

// Sends what is posted, and polls. Returns false once the peer has failed.
static bool keep_waiting(void)
{
    if (step.link->sent != step.link->posted)
        net.transport->flush(step.link);
    if (!step.deadline) {
        step.deadline = links_deadline();
        links_note_activity();
    }
    links_poll();
    if (awake_now() > step.deadline)
        fail_peer(step.link->peer, "it passed a short test, and then stalled under load; look for "
                                   "drops and errors in the counters of the NICs and switches");
    return !peer_has_failed(step.link->peer);
}

static void finish_step(void)
{
    while (!peer_has_failed(step.link->peer) && step.link->completed != step.link->posted)
        keep_waiting();
}

static void read_word(int peer)
{
    struct net_link *link = begin_step(peer);
    struct net_transfer word = {
        .key = links_key(peer), .local = &step.word, .length = sizeof step.word};
    while (!net.transport->read(link, &word) && keep_waiting())
        continue;
    finish_step();
}

static void write_bulk(int peer, size_t bytes)
{
    struct net_link *link = begin_step(peer);
    size_t posted = 0;
    while ((posted = links_write_bulk(link, posted, bytes)) < bytes && keep_waiting())
        continue;
    finish_step();
}

static bool ask_peer(int peer, size_t bytes)
{
    struct net_link *link = begin_step(peer);
    step.answer = -1;
    while (!links_ask(link, bytes, &step.answer) && keep_waiting())
        continue;
    finish_step();
    return step.answer == peer;
}

const struct medium network_medium = {read_word, write_bulk, ask_peer, links_poll, links_poll};
