// Checks the active messages of the layer that verbs and libfabric share, on a wire that reorders,
// refuses and stalls.
#include <poll.h>

#include "notes.h"

#define AMS 1500

static size_t random_length(void)
{
    int choice = rand_r(&wire.seed);
    int detail = rand_r(&wire.seed);
    if (choice % 16 == 0) // around each size at which one more packet is needed
        return (size_t)(1 + choice / 16 % 4) * PACKET_ROOM - 40 + (size_t)detail % 64;
    if (choice % 64 == 1)
        return LONGEST;
    return choice % 2 ? 0 : (size_t)detail % 100;
}

// One direction of a link: each active message follows a write that its handler must see.
struct stream {
    uint64_t accepted, checked;
    bool written;
    uint64_t written_words[AMS];
    uint64_t operations[AMS];
    size_t reply_lengths[AMS];
    uint8_t *replies[AMS];
};

static void advance(struct stream *stream, struct net_link *link)
{
    for (; stream->checked < stream->accepted &&
           stream->operations[stream->checked] < link->completed;
         stream->checked++) {
        size_t i = stream->checked;
        assert_true(served[link->peer][link->channel] > i);
        assert_filled(stream->replies[i], stream->reply_lengths[i], ~i);
        assert_int_equal(stream->replies[i][stream->reply_lengths[i]], 0);
        free(stream->replies[i]);
    }
    size_t i = stream->accepted;
    if (i == AMS || rand_r(&wire.seed) % 16 == 0)
        rdma_flush(link);
    if (i < AMS && !stream->written)
        stream->written = write_word(link, &stream->written_words[i], i);
    if (!stream->written)
        return;
    if (!stream->replies[i]) {
        stream->reply_lengths[i] = random_length();
        stream->replies[i] = calloc(stream->reply_lengths[i] + 1, 1);
    }
    stream->operations[i] = link->posted;
    if (send_am(link, (struct note){i, &stream->written_words[i]}, random_length(),
                stream->replies[i], stream->reply_lengths[i])) {
        stream->accepted++;
        stream->written = false;
    }
}

static void start_counts_near_their_end(struct rdma_link *link)
{
    const uint32_t start = UINT32_MAX - 100;
    link->initiator.sequence = link->target.requests.expected = link->target.acked_at = start;
    link->target.sequence = link->initiator.replies.expected = start;
    link->initiator.accepted = link->initiator.acknowledged = link->initiator.completed = start;
    link->target.served = link->target.acked = start;
}

static void exchange_ams(unsigned seed)
{
    open_wire(1, 1, seed);
    wire_route((struct rdma_route){.lanes = 1, .landings = seed < 8 ? 64 : seed % 5});
    wire.refuses = seed & 1;
    puts_off_at_random = seed & 2;
    struct stream *streams = calloc(2, sizeof(*streams));
    for (int side = 0; side < 2; side++) {
        memset(streams[side].written_words, 0xff, sizeof(streams[side].written_words));
        start_counts_near_their_end(&wire.links[side][0].shared);
    }
    for (long turn = 0; streams[0].checked < AMS || streams[1].checked < AMS; turn++) {
        assert_true(turn < 1000L * AMS);
        advance(&streams[turn % 2], wire_link((int)(turn % 2), 0));
        if (rand_r(&wire.seed) % (seed & 4 ? 2 : 8) == 0)
            wire_step();
    }
    wire_settle();
    assert_all_batches_are_back();
    assert_int_equal(wire.losses, 0);
    free(streams);
    wire_close();
}

CASE(ams_keep_order_and_follow_writes)
{
    for (unsigned seed = 0; seed < 13; seed++)
        exchange_ams(seed);
}

CASE(later_writes_do_not_stand_in_for_an_earlier_one)
{
    open_wire(1, 2, 1);
    struct net_link *link = wire_link(0, 0);
    static uint64_t words[2] = {7, 7};
    assert_true(write_word(link, &words[0], 0));
    // Only the wire's own rule for what is stuck looks at this.
    wire.links[0][0].shared.open[RDMA_TRANSFERS]->state.lane = 1;
    wire.stuck_lanes = 1 << 1;
    assert_true(send_am(link, (struct note){0, &words[0]}, 0, NULL, 0));
    rdma_flush(link);
    assert_true(write_word(link, &words[1], 1));
    rdma_flush(link);
    wire_settle();
    assert_int_equal(words[1], 1);
    assert_non_null(wire.links[1][0].shared.target.requests.stashed);
    assert_int_equal(served[1][0], 0);
    assert_int_equal(link->completed, 0);

    wire.stuck_lanes = 0;
    wire_settle();
    assert_int_equal(link->completed, 3);
    wire_close();
}

static uint64_t send_until_refused(struct net_link *link, size_t length)
{
    uint64_t accepted = 0;
    for (int refusals = 0; refusals < 2;) {
        if (send_am(link, (struct note){accepted, NULL}, length, NULL, 0)) {
            accepted++;
            continue;
        }
        rdma_flush(link);
        wire_settle();
        refusals++;
    }
    return accepted;
}

CASE(an_am_put_off_holds_up_nothing_else)
{
    open_wire(2, 1, 2);
    channel_put_off = 0;
    uint64_t accepted = send_until_refused(wire_link(0, 0), 3000);
    assert_int_equal(accepted, 2 * RDMA_WINDOW);
    assert_false(rdma_prepare_to_sleep(&wire.endpoints[1].base));

    uint8_t reply[LONGEST];
    assert_true(send_am(wire_link(0, 1), (struct note){0}, LONGEST, reply, LONGEST));
    wire_settle();
    assert_int_equal(wire_link(0, 1)->completed, 1);
    assert_filled(reply, LONGEST, ~UINT64_C(0));
    assert_int_equal(wire_link(0, 0)->completed, 0);

    channel_put_off = -1;
    wire_settle();
    assert_int_equal(wire_link(0, 0)->completed, accepted);
    assert_true(rdma_prepare_to_sleep(&wire.endpoints[1].base));
    assert_all_batches_are_back();
    wire_close();
}

CASE(replies_flow_when_requests_have_every_batch)
{
    open_wire(120, 1, 3);
    for (int channel = 1; channel < 120; channel++) {
        wire.links[0][channel].stuck = true;
        send_until_refused(wire_link(0, channel), PACKET_ROOM / 2);
    }
    assert_int_equal(wire.endpoints[0].pools[RDMA_REQUESTS].available, 0);
    uint8_t reply[LONGEST];
    assert_true(send_am(wire_link(1, 0), (struct note){0}, 8, reply, LONGEST));
    rdma_flush(wire_link(1, 0));
    wire_settle();
    assert_int_equal(wire_link(1, 0)->completed, 1);
    assert_filled(reply, LONGEST, ~UINT64_C(0));
    wire_close();
}

// Each of the others takes all the batches that it can, for writes, requests and replies.
CASE(stuck_links_leave_batches_for_another)
{
    static uint8_t reply[LONGEST];
    uint64_t word = 1;
    open_wire(31, 1, 5);
    for (int channel = 1; channel < wire.n_links; channel++) {
        wire.links[0][channel].stuck = true;
        for (uint64_t number = 0; number < RDMA_WINDOW; number++)
            assert_true(
                send_am(wire_link(1, channel), (struct note){number, NULL}, 0, reply, PACKET_ROOM));
        rdma_flush(wire_link(1, channel));
        while (write_word(wire_link(0, channel), &word, 1))
            continue;
        send_until_refused(wire_link(0, channel), PACKET_ROOM / 2);
    }
    for (int side = 0; side < 2; side++) {
        word = 1;
        assert_true(write_word(wire_link(side, 0), &word, 0));
        assert_true(send_am(wire_link(side, 0), (struct note){0, &word}, 8, reply, 8));
        rdma_flush(wire_link(side, 0));
        wire_settle();
        assert_int_equal(wire_link(side, 0)->completed, 2);
        assert_filled(reply, 8, ~UINT64_C(0));
    }
    wire_close();
}

CASE(more_links_than_batches_all_get_through)
{
    open_wire(WIRE_MAX_LINKS, 1, 4);
    static uint64_t words[WIRE_MAX_LINKS];
    static uint8_t replies[WIRE_MAX_LINKS][8];
    memset(words, 0xff, sizeof(words));
    for (int channel = 0; channel < WIRE_MAX_LINKS; channel++) {
        // Nothing here flushes the links that hold the batches.
        struct net_link *link = wire_link(0, channel);
        if (!write_word(link, &words[channel], 0)) {
            wire_settle();
            assert_true(write_word(link, &words[channel], 0));
        }
        if (!send_am(link, (struct note){0, &words[channel]}, 0, replies[channel], 8)) {
            wire_settle();
            assert_true(send_am(link, (struct note){0, &words[channel]}, 0, replies[channel], 8));
        }
    }
    for (int channel = 0; channel < WIRE_MAX_LINKS; channel++)
        rdma_flush(wire_link(0, channel));
    wire_settle();
    for (int channel = 0; channel < WIRE_MAX_LINKS; channel++) {
        assert_int_equal(wire_link(0, channel)->completed, 2);
        assert_filled(replies[channel], 8, ~UINT64_C(0));
    }
    assert_all_batches_are_back();
    wire_close();
}

CASE(work_left_for_a_poll_wakes_the_sleeper)
{
    open_wire(1, 1, 6);
    struct pollfd epoll = {wire.endpoints[0].base.epoll, POLLIN, 0};
    uint64_t word;
    assert_true(rdma_prepare_to_sleep(&wire.endpoints[0].base));
    assert_true(write_word(wire_link(0, 0), &word, 1));
    assert_int_equal(poll(&epoll, 1, 0), 0);
    rdma_flush(wire_link(0, 0));
    assert_int_equal(poll(&epoll, 1, 0), 1);
    wire_close();
}
