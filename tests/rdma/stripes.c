// Checks how src/net/rdma keeps messages and atomics behind writes: over several lanes, and with or
// without credit to have the writes reported.
#include "notes.h"

// A target that does not poll keeps each report in a queue that may not overflow.
CASE(reports_of_writes_stay_within_the_credit)
{
    static uint64_t words[500];
    open_wire(1, 1, 7);
    wire_route((struct rdma_route){.lanes = 1, .landings = 40});
    struct net_link *link = wire_link(0, 0);
    for (uint64_t round = 0; round < 3; round++) {
        memset(words, 0xff, sizeof(words));
        for (size_t i = 0; i < COUNT_OF(words); i++)
            assert_true(write_word(link, &words[i], round));
        struct note note = {round, &words[COUNT_OF(words) - 1]};
        assert_false(send_am(link, note, 0, NULL, 0));
        rdma_flush(link);
        wire_settle();
        assert_int_equal(link->completed, link->posted);
        assert_int_equal(wire.reports, 40 * (round + 1));
        // Its completion shows that the target has taken the reports.
        assert_true(send_am(link, note, 0, NULL, 0));
        rdma_flush(link);
        wire_settle();
    }
    assert_int_equal(served[1][0], 3);
    wire_close();
}

// A program that only writes and adds never sends the message that would return its credit.
CASE(without_credit_only_writes_hold_back_and_only_messages)
{
    uint64_t word = 0, sum = 0, copy;
    open_wire(1, 1, 8);
    wire_route((struct rdma_route){.lanes = 1, .landings = 0});
    struct net_link *link = wire_link(0, 0);
    struct net_key key = wire_key(&sum);
    struct net_atomic add = {.key = &key, .operand = 1};
    assert_true(rdma_read(link, &(struct net_transfer){&key, 0, &copy, .length = sizeof(copy)}));
    assert_true(rdma_atomic(link, &add));
    rdma_flush(link);
    assert_true(send_am(link, (struct note){0}, 0, NULL, 0));
    assert_true(write_word(link, &word, 1));
    rdma_flush(link);
    assert_true(rdma_atomic(link, &add));
    assert_false(send_am(link, (struct note){.number = 1}, 0, NULL, 0));
    rdma_flush(link);
    wire_settle();
    assert_int_equal(sum, 2);
    wire_close();
}

static uint8_t source[1 << 20], target[1 << 20];

// Writes `source` to `target` in stripes, of which those on the last of four lanes are stuck.
static struct net_link *write_stripes(struct rdma_route route)
{
    open_wire(1, 4, 5);
    wire_route(route);
    wire.backend.reports_landings = route.landings > 0;
    fill(source, sizeof(source), 9);
    memset(target, 0, sizeof(target));
    struct net_link *link = wire_link(0, 0);
    struct net_key key = wire_key(target);
    static const struct net_region region;
    wire.stuck_lanes = 1 << 3;
    for (size_t done = 0, taken; done < sizeof(source); done += taken) {
        taken = rdma_write(link, &(struct net_transfer){&key, done, source + done, &region,
                                                        sizeof(source) - done, false});
        assert_true(taken > 0);
    }
    wire_settle();
    return link;
}

CASE(reported_stripes_hold_a_message_at_the_target)
{
    struct net_link *link =
        write_stripes((struct rdma_route){.lanes = 4, .peer_rail = {0, 1, 2, 3}, .landings = 16});
    assert_true(send_am(link, (struct note){0}, 0, NULL, 0));
    rdma_flush(link);
    wire_settle();
    assert_int_equal(served[1][0], 0);
    wire.stuck_lanes = 0;
    wire_settle();
    assert_true(served[1][0] == 1 && link->completed == link->posted);
    assert_filled(target, sizeof(target), 9);
    wire_close();
}

CASE(lanes_of_the_first_rail_hold_signals_but_need_no_read_back)
{
    struct net_link *link = write_stripes((struct rdma_route){.lanes = 4});
    for (int lane = 0; lane < 4; lane++)
        assert_int_equal(wire.lane_bytes[lane], sizeof(source) / 4);
    assert_false(send_am(link, (struct note){0}, 0, NULL, 0));
    wire_close();
}

CASE(signals_wait_for_every_stripe)
{
    struct net_link *link =
        write_stripes((struct rdma_route){.lanes = 4, .peer_rail = {0, 1, 2, 3}});
    struct net_key key = wire_key(target);
    // Off the first rail, a byte of each stripe is read back, but only once its write is done.
    const size_t read_back[] = {0, 4, 4, 0};
    for (int rail = 0; rail < 4; rail++)
        assert_int_equal(wire.lane_bytes[rail], sizeof(source) / 4 + read_back[rail]);
    assert_int_equal(link->completed, 3);
    assert_false(send_am(link, (struct note){0}, 0, NULL, 0));
    assert_false(rdma_atomic(link, &(struct net_atomic){.key = &key}));

    wire.stuck_lanes = 0;
    wire_settle();
    assert_int_equal(wire.lane_bytes[3], sizeof(source) / 4 + 4);
    assert_filled(target, sizeof(target), 9);
    assert_true(send_am(link, (struct note){0}, 0, NULL, 0));
    wire_close();
}

// Two threads share the link, and the latest write of one is always under way.
CASE(a_stream_of_writes_does_not_starve_a_message)
{
    static const struct net_region region;
    open_wire(1, 4, 9);
    wire_route((struct rdma_route){.lanes = 4, .landings = 0});
    struct net_link *link = wire_link(0, 0);
    struct net_key key = wire_key(target);
    struct net_transfer stripe = {&key, 0, source, &region, sizeof(source), false};
    bool sent = false;
    for (int turn = 0; turn < 100 && !sent; turn++) {
        rdma_write(link, &stripe);
        wire.stuck_lanes = 1 << turn % 4;
        wire_settle();
        sent = send_am(link, (struct note){0}, 0, NULL, 0);
    }
    assert_true(sent);
    assert_true(rdma_write(link, &stripe) > 0);
    wire_close();
}
