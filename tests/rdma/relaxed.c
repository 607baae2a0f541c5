// Checks which writes use relaxed ordering, on a bus where those pass all others.
#include <errno.h>

#include "on_mock.h"

#define PIECE (64 << 10)

static void write_at(struct net_link *link, size_t offset, size_t length)
{
    post_transfer(link, NET_WRITE,
                  (struct net_transfer){harness.keys, offset, harness.registered + offset,
                                        harness.registered_region, length, false});
}

static void write_stream(struct net_link *link, unsigned seed)
{
    fill(harness.registered, ARENA_BYTES, seed);
    for (size_t offset = 0; offset < ARENA_BYTES; offset += PIECE)
        write_at(link, offset, PIECE);
}

static void drain_bus(struct net_link *link)
{
    post_transfer(link, NET_READ,
                  (struct net_transfer){harness.keys, 0, harness.plain, NULL, 1, false});
    drain(link);
}

CASE(a_stream_of_payload_is_relaxed)
{
    write_and_check(start(), ARENA_BYTES);
    CHECK(mock_verbs.counts.relaxed_bytes >= (long)ARENA_BYTES / 2);
}

CASE(short_puts_within_a_stream_are_strict)
{
    struct net_link *link = start();
    write_at(link, 0, 1 << 20);
    write_at(link, 1 << 20, 8192);
    write_at(link, 0, 8);
    write_at(link, 0, 1000);
    post_words(link, 8, &(struct net_word){0, 1}, 1);
    post_atomic(link, (struct net_atomic){.key = harness.keys, .operand = 1});
    drain(link);
    CHECK_EQUAL(mock_verbs.counts.relaxed_bytes, 8192);
}

// A fence waits for completion, at which the earlier writes may still be on the bus.
static void check_later_payload_wins(void)
{
    mock_verbs.slow_bus[0] = true;
    struct net_link *link = start();
    for (unsigned seed = 1; seed <= 4; seed++) {
        fill(harness.registered, ARENA_BYTES, 10 + seed);
        for (size_t offset = 0; offset < ARENA_BYTES; offset += PIECE)
            write_at(link, offset, 8);
        drain(link);
        write_stream(link, seed);
        drain(link);
    }
    drain_bus(link);
    CHECK(is_filled(harness.target, ARENA_BYTES, 4) && mock_verbs.counts.relaxed_bytes > 0);
}

CASE(payload_does_not_pass_complete_writes)
{
    check_later_payload_wins();
}

CASE(nor_does_it_on_other_queue_pairs)
{
    settings.verbs_qps = 3;
    check_later_payload_wins();
}

static void check_all_is_strict(void)
{
    write_and_check(start(), ARENA_BYTES);
    CHECK(mock_verbs.counts.relaxed_bytes == 0 && mock_verbs.counts.reads[0] == 0);
}

CASE(a_second_registration_that_fails_is_done_without)
{
    mock_verbs.relaxed_error = ENOMEM;
    check_all_is_strict();
}

CASE(relaxed_ordering_can_be_turned_off)
{
    settings.verbs_relaxed_ordering = false;
    check_all_is_strict();
}
