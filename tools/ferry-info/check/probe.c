// Tests the link from this PE to each PE of another node. Many are under test at once, so that
// those that do not answer cost one wait between them, and not one in each round of measure.c.
#include <stdlib.h>
#include <string.h>

#include "base/awake.h"
#include "base/log.h"
#include "check.h"
#include "links.h"

#define SAMPLE_BYTES (SAMPLE_WORDS * sizeof(uint64_t))
// Peers under test at once.
#define WINDOW 256

enum stage {
    CONNECTING,
    MESSAGING,
    WRITING,
    READING,
    STRIPING,
    FINISHED
};

static const char *const timeout_causes[] = {
    [CONNECTING] = "no connection came up",
    [MESSAGING] = "it is connected, but a short message got no answer",
    [WRITING] = "short messages pass, but a long write does not; check that the MTUs agree",
    [READING] = "writes pass, but a long read does not; check that the MTUs agree",
    [STRIPING] = "its first rail works, but a write over all rails does not; check the others",
};

struct test {
    struct net_link *link;
    enum stage stage;
    size_t length; // bytes of this stage
    size_t posted;
    uint64_t deadline;
    int64_t answer;
    uint64_t sample[SAMPLE_WORDS];
    struct test *next_failed;
};

// These stay for good, as a late reply may write to them.
static struct test *failed_tests;

// Every PE writes the same words to a peer, so they can all share one buffer there.
static uint64_t sample_word(int pe, size_t index)
{
    return ((uint64_t)pe << 32 | (index + 1)) * UINT64_C(0x9e3779b97f4a7c15);
}

static struct test *begin_test(int peer)
{
    struct test *test = must_allocate(1, sizeof *test);
    for (size_t i = 0; i < SAMPLE_WORDS; i++)
        test->sample[i] = sample_word(peer, i);
    test->deadline = links_deadline();
    test->link = links_to(peer);
    return test;
}

// Returns how much of the stage is then posted.
static size_t post(struct test *test)
{
    struct net_link *link = test->link;
    if (test->stage == MESSAGING)
        return links_ask(link, 0, &test->answer) ? test->length : 0;
    if (test->stage == STRIPING)
        return links_write_bulk(link, test->posted, test->length);
    struct net_transfer rest = {.key = links_key(link->peer),
                                .offset = offsetof(struct exposed, sample) + test->posted,
                                .local = (char *)test->sample + test->posted,
                                .length = test->length - test->posted};
    return test->posted +
           (test->stage == WRITING ? net.transport->write : net.transport->read)(link, &rest);
}

// Posts what is left of the stage. Returns whether all of it is complete.
static bool push(struct test *test)
{
    struct net_link *link = test->link;
    if (test->posted == test->length)
        return link->up && link->completed == link->posted;
    test->posted = post(test);
    net.transport->flush(link);
    return false;
}

// The earlier stages take only the first rail.
static size_t bytes_for_every_rail(const struct net_link *link)
{
    char names[MAX_RAILS * sizeof(((struct pe_result *)NULL)->rails[0])];
    size_t rails = (size_t)net.transport->describe_link(link, names, sizeof names);
    return rails > 1 ? rails * RDMA_STRIPE_BYTES : 0;
}

static void begin_next_stage(struct test *test)
{
    test->stage++;
    test->length = test->stage == STRIPING ? bytes_for_every_rail(test->link) : SAMPLE_BYTES;
    test->posted = 0;
    test->deadline = links_deadline();
    if (test->stage == READING)
        memset(test->sample, 0, SAMPLE_BYTES);
}

static bool came_back_whole(const struct test *test)
{
    for (size_t i = 0; i < SAMPLE_WORDS; i++)
        if (test->sample[i] != sample_word(test->link->peer, i))
            return false;
    return test->answer == test->link->peer;
}

// Returns whether the test is over.
static bool advance(struct test *test)
{
    int peer = test->link->peer;
    while (!peer_has_failed(peer) && test->stage != FINISHED && push(test))
        begin_next_stage(test);
    if (test->stage == FINISHED && !came_back_whole(test))
        fail_peer(peer, "what was written came back changed");
    if (test->stage != FINISHED && awake_now() > test->deadline)
        fail_peer(peer, timeout_causes[test->stage]);
    return test->stage == FINISHED || peer_has_failed(peer);
}

static void end_test(struct test *test)
{
    if (test->stage == FINISHED) {
        free(test);
        return;
    }
    test->next_failed = failed_tests;
    failed_tests = test;
}

// Each PE starts with the one after it, so that not all connect to one PE at once.
static void try_every_peer(void)
{
    struct test *active[WINDOW];
    int n_active = 0;
    for (int distance = 1; distance < job.n_pes || n_active > 0; links_sleep()) {
        while (distance < job.n_pes && n_active < WINDOW) {
            int peer = (job.pe + distance++) % job.n_pes;
            if (!on_same_node(job.pe, peer))
                active[n_active++] = begin_test(peer);
        }
        for (int i = n_active - 1; i >= 0; i--) {
            if (!advance(active[i]))
                continue;
            end_test(active[i]);
            active[i] = active[--n_active];
        }
    }
}

void probe_links(void)
{
    try_every_peer();
    links_allgather(NULL, 0, NULL, links_sleep);
    memset(exposed.inbox, 0, sizeof exposed.inbox);
}
