// Checks the layer that verbs and libfabric share, on a wire that reorders, refuses and stalls.
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "net/rdma/internal.h"
#include "unit/unit.h"
#include "wire.h"

#define LONGEST NET_AM_PAYLOAD_MAX
#define AMS 1500
#define PACKET_ROOM (RDMA_BATCH_BYTES - sizeof(struct packet))

// An active message's number seeds its payload and its reply.
struct note {
    uint64_t number;
    // Unless NULL, it must hold the number when the active message is served.
    const uint64_t *written_word;
};

static uint64_t served[2][WIRE_MAX_LINKS];
static int channel_put_off;
static bool puts_off_at_random;

static void fill(uint8_t *bytes, size_t length, uint64_t number)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)(number * 31 + i * 7 + i / 251);
}

static void assert_filled(const uint8_t *bytes, size_t length, uint64_t number)
{
    static uint8_t want[1 << 20];
    fill(want, length, number);
    assert_int_equal(memcmp(bytes, want, length), 0);
}

static enum net_status serve(struct net_link *link, const void *message, size_t length, void *reply,
                             size_t reply_length)
{
    const struct note *note = message;
    uint64_t *count = &served[!link->peer][link->channel];
    assert_int_equal((uintptr_t)message % 8, 0);
    assert_int_equal(note->number, *count);
    if (link->channel == channel_put_off || (puts_off_at_random && rand_r(&wire.seed) % 4 == 0))
        return NET_LATER;
    if (note->written_word)
        assert_int_equal(*note->written_word, note->number);
    assert_filled((const uint8_t *)(note + 1), length - sizeof(*note), note->number);
    fill(reply, reply_length, ~note->number);
    ++*count;
    return NET_SERVED;
}

static void open_wire(int n_links, uint32_t rails, unsigned seed)
{
    memset(served, 0, sizeof(served));
    channel_put_off = -1;
    puts_off_at_random = false;
    wire_open(n_links, rails, serve, seed);
}

static bool send_am(struct net_link *link, struct note note, size_t length, void *reply,
                    size_t reply_length)
{
    static uint8_t payload[LONGEST];
    fill(payload, length, note.number);
    return rdma_send_am(
        link, &(struct net_am){&note, sizeof(note), payload, length, reply, reply_length});
}

static bool write_word(struct net_link *link, uint64_t *word, uint64_t value)
{
    struct net_key key = wire_key(word);
    return rdma_write(link, &(struct net_transfer){&key, 0, &value, NULL, sizeof(value), false}) >
           0;
}

static void assert_all_batches_are_back(void)
{
    for (int side = 0; side < 2; side++)
        for (int use = 0; use < RDMA_USES; use++)
            assert_int_equal(wire.endpoints[side].pools[use].available,
                             wire.endpoints[side].pools[use].size);
}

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

// Returns how many links were reported lost on receiving this.
static int losses_after(struct packet header, struct record record, uint32_t wrong_token)
{
    open_wire(1, 1, 7);
    _Alignas(8) char bytes[sizeof(header) + sizeof(record) + sizeof(struct note)] = {0};
    header.link.token = wire.links[1][0].shared.name.token ^ wrong_token;
    memcpy(bytes, &header, sizeof(header));
    memcpy(bytes + sizeof(header), &record, sizeof(record));
    rdma_receive(&wire.endpoints[1], bytes, sizeof(bytes));
    wire_close();
    return wire.losses;
}

CASE(bad_packets_serve_nothing)
{
    const struct record record = {sizeof(struct note), 0};
    const uint16_t length = sizeof(record) + sizeof(struct note);
    assert_int_equal(losses_after((struct packet){.length = length}, record, 0), 0);
    assert_int_equal(served[1][0], 1);

    assert_int_equal(losses_after((struct packet){.length = length}, record, 1), 0);
    assert_int_equal(served[1][0], 0);
    assert_int_equal(losses_after((struct packet){.link.slot = 1, .length = length}, record, 0), 0);
    assert_int_equal(served[1][0], 0);

    const struct packet headers[] = {{.length = length + 8},
                                     {.length = length, .kind = 9},
                                     {.length = length, .served = 1},
                                     {.length = length, .sequence = RDMA_WINDOW},
                                     {.length = length, .kind = PACKET_REPLIES}};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        assert_int_equal(losses_after(headers[i], record, 0), 1);
    const struct record records[] = {{record.length + 1, 0}, {record.length, LONGEST + 1}};
    for (size_t i = 0; i < COUNT_OF(records); i++)
        assert_int_equal(losses_after((struct packet){.length = length}, records[i], 0), 1);
    assert_int_equal(served[1][0], 0);
}

// Gives side 1 a packet of `length` bytes, which begin with the record.
static void receive_packet(enum packet_kind kind, size_t length, struct record record)
{
    static _Alignas(8) char bytes[RDMA_BATCH_BYTES];
    struct packet header = {wire.links[1][0].shared.name, .length = (uint16_t)length, .kind = kind};
    memcpy(bytes, &header, sizeof(header));
    memcpy(bytes + sizeof(header), &record, sizeof(record));
    rdma_receive(&wire.endpoints[1], bytes, sizeof(header) + length);
}

CASE(an_overlong_am_in_parts_is_refused)
{
    open_wire(1, 1, 8);
    receive_packet(PACKET_REQUESTS, PACKET_ROOM, (struct record){MESSAGE_MAX, 0});
    assert_int_equal(wire.losses, 0);
    wire_close();

    open_wire(1, 1, 8);
    receive_packet(PACKET_REQUESTS, PACKET_ROOM, (struct record){MESSAGE_MAX + 1, 0});
    assert_int_equal(wire.losses, 1);
    wire_close();
}

CASE(an_overlong_reply_stays_in_its_buffer)
{
    open_wire(1, 1, 9);
    uint64_t words[2] = {7, 7};
    assert_true(send_am(wire_link(1, 0), (struct note){0}, 0, words, sizeof(words[0])));
    rdma_flush(wire_link(1, 0));
    receive_packet(PACKET_REPLIES, sizeof(words), (struct record){0});
    assert_int_equal(wire.losses, 1);
    assert_int_equal(words[1], 7);
    wire_close();
}

static enum net_status find_invalid(struct net_link *link, const void *message, size_t length,
                                    void *reply, size_t reply_length)
{
    (void)link, (void)message, (void)length, (void)reply, (void)reply_length;
    return NET_INVALID;
}

CASE(an_am_that_its_handler_rejects_fails_the_link)
{
    wire_open(1, 1, find_invalid, 12);
    assert_true(send_am(wire_link(0, 0), (struct note){0}, 0, NULL, 0));
    rdma_flush(wire_link(0, 0));
    wire_settle();
    assert_int_equal(wire.losses, 1);
    assert_int_equal(wire_link(0, 0)->completed, 0);
    wire_close();
}

CASE(a_link_fails_once)
{
    open_wire(1, 1, 10);
    for (int i = 0; i < 2; i++)
        rdma_link_failed(&wire.links[0][0].shared, "nic", "it is cut");
    assert_int_equal(wire.losses, 1);
    wire_close();
}

CASE(a_closed_links_batch_comes_back_from_the_wire)
{
    open_wire(1, 1, 11);
    uint64_t word;
    assert_true(write_word(wire_link(0, 0), &word, 1));
    rdma_flush(wire_link(0, 0));
    rdma_close_link(&wire.links[0][0].shared);
    const struct rdma_pool *pool = &wire.endpoints[0].pools[RDMA_TRANSFERS];
    assert_int_equal(pool->available, pool->size - 1);
    wire_settle();
    assert_all_batches_are_back();
    wire_close();
}

CASE(a_link_closed_in_mid_am_leaves_the_others_working)
{
    open_wire(2, 1, 13);
    channel_put_off = 1;
    struct rdma_link *closed = &wire.links[1][1].shared;
    assert_true(send_am(wire_link(0, 1), (struct note){0}, 0, NULL, 0));
    rdma_flush(wire_link(0, 1));
    wire_settle();
    link_mark_busy(&wire.links[1][0].shared);
    assert_ptr_equal(wire.endpoints[1].busy->next_busy, closed);

    uint8_t reply[2 * PACKET_ROOM];
    assert_true(send_am(&closed->base, (struct note){0}, 0, reply, sizeof(reply)));
    wire.links[1][1].stuck = true;
    rdma_flush(&closed->base);
    struct packet early = {closed->name, .sequence = 1, .kind = PACKET_REPLIES};
    rdma_receive(&wire.endpoints[1], &early, sizeof(early));
    assert_non_null(closed->initiator.replies.stashed);

    rdma_close_link(closed);
    assert_null(closed->initiator.replies.stashed);
    assert_null(closed->target.requests.stashed);
    assert_null(wire.endpoints[1].busy->next_busy);
    assert_true(send_am(wire_link(0, 0), (struct note){0}, 0, NULL, 0));
    rdma_flush(wire_link(0, 0));
    wire_settle();
    assert_int_equal(wire_link(0, 0)->completed, 1);
    assert_int_equal(wire.losses, 0);
    closed->busy = false; // wire_close closes it again
    wire_close();
}
