#include "notes.h"

uint64_t served[2][WIRE_MAX_LINKS];
int channel_put_off;
bool puts_off_at_random;

void fill(uint8_t *bytes, size_t length, uint64_t number)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)(number * 31 + i * 7 + i / 251);
}

void assert_filled(const uint8_t *bytes, size_t length, uint64_t number)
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

void open_wire(int n_links, uint32_t rails, unsigned seed)
{
    memset(served, 0, sizeof(served));
    channel_put_off = -1;
    puts_off_at_random = false;
    wire_open(n_links, rails, serve, seed);
}

bool send_am(struct net_link *link, struct note note, size_t length, void *reply,
             size_t reply_length)
{
    static uint8_t payload[LONGEST];
    fill(payload, length, note.number);
    return rdma_send_am(
        link, &(struct net_am){&note, sizeof(note), payload, length, reply, reply_length});
}

bool write_word(struct net_link *link, uint64_t *word, uint64_t value)
{
    struct net_key key = wire_key(word);
    return rdma_write(link, &(struct net_transfer){&key, 0, &value, NULL, sizeof(value), false}) >
           0;
}

void assert_all_batches_are_back(void)
{
    for (int side = 0; side < 2; side++)
        for (int use = 0; use < RDMA_USES; use++)
            assert_int_equal(wire.endpoints[side].pools[use].available,
                             wire.endpoints[side].pools[use].size);
}
