// What a link does on the mock's EFA, beyond what the conformance suite asks of any transport. One
// PE with four devices talks to itself.
#include "base/settings.h"
#include "machine.h"
#include "net/conformance/harness.h"

#define RAILS 4

static enum net_status accept_message(struct net_link *link, const void *message, size_t length,
                                      void *reply, size_t reply_length)
{
    (void)link, (void)message, (void)length, (void)reply, (void)reply_length;
    return NET_SERVED;
}

static void signal_on(struct net_link *link)
{
    uint64_t header = 0;
    post_am(link, (struct net_am){.header = &header, .header_length = sizeof(header)});
}

static void transfer(struct net_link *link, enum net_kind kind, size_t length)
{
    post_transfer(link, kind,
                  (struct net_transfer){.key = &harness.keys[0],
                                        .local = harness.registered,
                                        .region = harness.registered_region,
                                        .length = length});
}

// The write waits for the handshake, and the signal does not. Later, either may be held.
CASE(a_write_and_its_signal_complete_alone)
{
    struct net_link *link = link_up(0, 0);
    for (int i = 0; i < 40; i++) {
        transfer(link, NET_WRITE, 8);
        signal_on(link);
        drain(link);
    }
}

static void check_spread(struct net_link *link, enum net_kind kind)
{
    long before[RAILS];
    for (int i = 0; i < RAILS; i++)
        before[i] = mock()->bytes_sent[i];
    transfer(link, kind, ARENA_BYTES);
    drain(link);
    for (int i = 0; i < RAILS; i++)
        CHECK(mock()->bytes_sent[i] - before[i] >= (long)ARENA_BYTES / RAILS);
}

CASE(long_transfers_take_every_rail)
{
    struct net_link *link = link_up(0, 0);
    fill(harness.registered, ARENA_BYTES, 1);
    check_spread(link, NET_WRITE);
    CHECK(is_filled(harness.target, ARENA_BYTES, 1));
    fill(harness.target, ARENA_BYTES, 2);
    check_spread(link, NET_READ);
    CHECK(is_filled(harness.registered, ARENA_BYTES, 2));

    char names[64];
    CHECK_EQUAL(net.transport->describe_link(link, names, sizeof(names)), RAILS);
    CHECK(strcmp(names, "efa0-rdm,efa1-rdm,efa2-rdm,efa3-rdm") == 0);
    CHECK_EQUAL(net.transport->describe_link(link, names, 12), RAILS);
    CHECK(strcmp(names, "efa0-rdm,ef") == 0);
}

static long polls_of_last_rail(int polls)
{
    long before = mock()->polls[RAILS - 1];
    for (int i = 0; i < polls; i++)
        net.transport->poll(harness.endpoints[0]);
    return mock()->polls[RAILS - 1] - before;
}

CASE(an_idle_rail_is_read_seldom_but_after_every_sleep)
{
    long polls = polls_of_last_rail(8000);
    CHECK(polls >= 8000 / 32 && polls <= 8000 / 8);
    for (int i = 0; i < 40; i++) {
        net.transport->prepare_to_sleep(harness.endpoints[0]);
        CHECK_EQUAL(polls_of_last_rail(1), 1);
    }
}

CASE(neither_shared_memory_nor_the_silent_descriptor_is_used)
{
    CHECK_EQUAL(mock()->shm_domains, 0);
    CHECK(!net.transport->prepare_to_sleep(harness.endpoints[0]));
}

// Returns how many of the writes were reported.
static long write_words(struct net_link *link, int count)
{
    long before = mock()->reported_writes;
    for (int i = 0; i < count; i++)
        transfer(link, NET_WRITE, 8);
    drain(link);
    return mock()->reported_writes - before;
}

// The mock ends the job if a queue overflows. More is written than one is asked to hold.
CASE(reports_fit_the_queue_of_a_target_that_does_not_poll)
{
    mock()->holds_reports = true;
    for (int channel = 1; channel < NET_MAX_CHANNELS; channel++)
        CHECK(write_words(link_up(0, channel), 400) >= (channel <= 4 ? 80 : 1));
    mock()->holds_reports = false;
    for (int channel = 1; channel < NET_MAX_CHANNELS; channel++) {
        signal_on(link_up(0, channel));
        drain(link_up(0, channel));
        CHECK_EQUAL(write_words(link_up(0, channel), 1), 1);
    }
}

static void write_now(struct net_link *link, int count, size_t length)
{
    for (int i = 0; i < count; i++)
        transfer(link, NET_WRITE, length);
    net.transport->flush(link);
}

// With a send queue of 16, a link that has operations in flight has to leave 8 for the others.
CASE_WITH(CASE_NOT_IN_ALL, the_operation_that_fi_more_promised_is_posted_beyond_the_share)
{
    const size_t stripe = 64 << 10;
    struct net_link *links[4];
    for (int i = 0; i < 4; i++)
        links[i] = link_up(0, i);
    // Its next stripe takes another rail, and so rings another doorbell.
    write_now(links[3], 1, stripe);
    drain(links[3]);
    mock()->stalls = true;
    write_now(links[0], 3, 8);
    write_now(links[1], 3, 8);
    mock()->refuses_promised = true;
    write_now(links[2], 2, 8);
    write_now(links[3], 1, stripe);
    CHECK_EQUAL(mock()->unrung, 1);
    net.transport->poll(harness.endpoints[0]);
    CHECK_EQUAL(mock()->unrung, 0);
    mock()->stalls = false;
    for (int i = 0; i < 4; i++)
        drain(links[i]);
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    settings_load("links");
    boot_start("links");
    harness_start();
    harness.idle_polls_allowed = 20;
    serve_with(accept_message);
    cases_run(NULL);
    harness_stop();
    boot_stop();
    return 0;
}
