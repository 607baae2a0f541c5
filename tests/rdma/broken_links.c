// Checks what src/net/rdma does with a peer's bad packets, and with links that fail or close.
#include "notes.h"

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
