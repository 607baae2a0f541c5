// Checks the consumer of a ring, over a transport that completes only what the test lets it.
#include <stdlib.h>

#include "boot/boot.h"
#include "proxy/ring.h"
#include "unit/unit.h"

#define PES 3
#define SLOTS 256
#define LOG2_SLOTS 8

static struct ring ring;
static struct net_link links[PES];
static bool refusing[PES];
static uint64_t last_value[PES];
static _Alignas(8) char heap[1 << 16];
static uint64_t reserved;

static size_t take_write(struct net_link *link, const struct net_transfer *transfer)
{
    if (refusing[link->peer])
        return 0;
    memcpy(&last_value[link->peer], transfer->local, sizeof(uint64_t));
    link->posted++;
    return transfer->length;
}

static struct net_word run[SLOTS];
static size_t run_length;
static size_t run_room; // how many more words the transport takes

static size_t take_words(struct net_link *link, const struct net_key *key, uint32_t width,
                         const struct net_word *words, size_t count)
{
    (void)key, (void)width;
    count = min_size(count, run_room);
    memcpy(run, words, count * sizeof(*words));
    run_length = count;
    run_room -= count;
    link->posted += count;
    return count;
}

static struct am_header last_header;

// A run's items go to `run`.
static bool take_am(struct net_link *link, const struct net_am *am)
{
    if (refusing[link->peer])
        return false;
    memcpy(&last_header, am->header, am->header_length);
    if (last_header.is_run) {
        run[0] = (struct net_word){last_header.offset, last_header.operand};
        memcpy(run + 1, am->payload, am->payload_length);
        run_length = 1 + am->payload_length / sizeof(*run);
    }
    link->posted++;
    return true;
}

static struct path *path_to(int pe)
{
    return shard_find_path(shards, CHANNEL_DEVICE, pe);
}

static int set_up(void **state)
{
    (void)state;
    static const struct net_transport transport = {
        .write = take_write, .write_words = take_words, .send_am = take_am};
    static struct net_key keys[PES];
    static struct key_table table;
    job.n_pes = PES;
    net.transport = &transport; // which keeps no order
    net.abilities = (struct net_abilities){0};
    shard_count = 1;
    shard_open(shards, NULL);
    shards->paths[CHANNEL_DEVICE] = calloc(PES, sizeof(struct path *));
    for (int pe = 0; pe < PES; pe++) {
        links[pe] = (struct net_link){.peer = pe, .channel = CHANNEL_DEVICE, .up = true};
        refusing[pe] = false;
        struct path *path = shards->paths[CHANNEL_DEVICE][pe] = malloc(sizeof(*path));
        *path = (struct path){.link = &links[pe], .backlog_end = &path->backlog, .active = true};
    }
    table.chunks[0] = (struct key_chunk){.end = sizeof(heap), .keys = keys};
    struct segment *segment = segment_create(SEGMENT_GPU, heap);
    segment->keys = &table;
    segment->domain = DOMAIN_CPU;
    segment->extent = sizeof(heap);

    void *memory = aligned_alloc(CACHE_LINE, ferry_ring_bytes(SLOTS));
    memset(memory, 0, ferry_ring_bytes(SLOTS));
    ring_open(&ring, shards, CHANNEL_DEVICE, memory, SLOTS);
    reserved = run_room = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    free(ring.status);
    ring_close(&ring);
    shard_close(shards);
    free(segments[SEGMENT_GPU].mapped);
    return 0;
}

static const struct fixture fixture = {set_up, tear_down};

static struct ferry_slot slot_for(struct ferry_command command, uint64_t position)
{
    command.segment = SEGMENT_GPU;
    return ferry_slot_encode(&command, ferry_lap_tag(position, LOG2_SLOTS));
}

static void publish(struct ferry_command command, uint32_t span)
{
    ring.slots[reserved % SLOTS] = slot_for(command, reserved);
    reserved += span;
    ring.status->published = reserved;
}

static struct ferry_command put_value(uint32_t pe, uint64_t value)
{
    return (struct ferry_command){.opcode = FERRY_OP_PUT_VALUE, .width = 8, .pe = pe, .a = value};
}

static void complete_all_to(int pe)
{
    links[pe].completed = links[pe].posted;
    ring_retry_backlog(path_to(pe));
    ring_retire(&ring);
}

FIXTURE_CASE(fixture, a_slot_is_taken_only_when_whole)
{
    struct ferry_slot slot = slot_for(put_value(1, 42), 0);
    for (int missing = 0; missing < 4; missing++) {
        ring.slots[0] = slot;
        ring.slots[0].word[missing] = 0;
        assert_false(ring_consume(&ring));
    }
    ring.slots[0] = slot;
    assert_true(ring_consume(&ring));
    assert_int_equal(last_value[1], 42);
}

// Publishes a put, but for one word of its slot, which stays as it was.
static void publish_torn(struct ferry_command command, int missing)
{
    uint64_t *word = &ring.slots[reserved % SLOTS].word[missing];
    uint64_t old = *word;
    publish(command, 1);
    *word = old;
}

FIXTURE_CASE(fixture, a_run_ends_at_a_slot_that_differs_or_is_torn)
{
    run_room = SLOTS;
    for (uint64_t i = 0; i < 5; i++) {
        struct ferry_command command = put_value(i < 2 ? 2 : 1, ~i);
        command.offset = 8 * i;
        publish(command, 1);
    }
    publish_torn(put_value(1, 9), 3);
    ring_consume(&ring);
    assert_true(links[2].posted == 2 && links[1].posted == 3 && run_length == 3 && ring.head == 5);
    assert_true(run[2].offset == 32 && run[2].value == ~UINT64_C(4));
    complete_all_to(2);
    links[1].completed = 2;
    ring_retire(&ring);
    assert_in_range(ring.status->complete, 2, 4);
    complete_all_to(1);
    assert_int_equal(ring.status->freed, 5);
}

FIXTURE_CASE(fixture, a_run_ends_with_the_ring_or_when_refused)
{
    run_room = SIZE_MAX;
    publish(put_value(2, 0), 1);
    for (uint64_t i = 1; i < SLOTS; i++)
        publish(put_value(2, i), 1);
    ring.head = ring.complete = ring.freed = 1; // so that no run ends there by its length
    ring_consume(&ring);
    assert_true(ring.head == SLOTS && links[2].posted == SLOTS - 1);
    complete_all_to(2);

    run_room = 2;
    for (uint64_t i = 1; i <= 5; i++)
        publish(put_value(1, i), 1);
    ring_consume(&ring);
    assert_true(links[1].posted == 5 && last_value[1] == 5);
}

static void publish_atomics(enum ferry_atomic kind, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++)
        publish((struct ferry_command){FERRY_OP_ATOMIC, kind, 8, .pe = 1,
                                       .offset = sizeof(heap) - 8 * (count - i), .a = ~i},
                1);
}

FIXTURE_CASE(fixture, like_atomics_share_one_active_message)
{
    publish_atomics(FERRY_ATOMIC_ADD, 3);
    publish_atomics(FERRY_ATOMIC_XOR, 32);
    publish((struct ferry_command){.opcode = FERRY_OP_FENCE}, 1);
    publish(put_value(1, 1), 1);
    ring_consume(&ring);
    assert_true(links[1].posted == 2 && run_length == 32);
    assert_true(last_header.atomic == FERRY_ATOMIC_XOR && last_header.width == 8);
    for (uint64_t i = 0; i < 32; i++)
        assert_true(run[i].offset == sizeof(heap) - 8 * (32 - i) && run[i].value == ~i);
    links[1].completed = 1;
    ring_retire(&ring);
    assert_int_equal(ring.status->complete, 3);
    complete_all_to(1);
    assert_true(links[1].posted == 3 && ring.status->complete == 36);
}

FIXTURE_CASE(fixture, atomics_go_singly_if_they_compare_or_are_refused_or_the_target_takes_no_runs)
{
    publish_atomics(FERRY_ATOMIC_COMPARE_SWAP, 3);
    ring_consume(&ring);
    assert_int_equal(links[1].posted, 3);

    refusing[1] = true;
    publish_atomics(FERRY_ATOMIC_ADD, 3);
    ring_consume(&ring);
    refusing[1] = false;
    complete_all_to(1);
    assert_true(links[1].posted == 6 && ring.status->complete == 3);

    segments[SEGMENT_GPU].domain = DOMAIN_SERVER;
    publish_atomics(FERRY_ATOMIC_ADD, 3);
    ring_consume(&ring);
    assert_int_equal(links[1].posted, 9);
}

FIXTURE_CASE(fixture, puts_are_packed_once_enough_is_under_way)
{
    net.abilities = (struct net_abilities){.packed_bytes = 8, .packs_from = 3};
    for (uint64_t i = 1; i <= 3; i++) {
        publish(put_value(1, i), 1);
        ring_consume(&ring);
        assert_int_equal(last_value[1], i);
    }
    for (uint64_t i = 4; i < 44; i++)
        publish(put_value(1, i), 1);
    ring_consume(&ring);
    assert_true(links[1].posted == 4 && last_value[1] == 3);
    assert_true(last_header.kind == REQUEST_PUT && last_header.width == 8 && run_length == 40);
    assert_true(run[0].value == 4 && run[39].value == 43);

    complete_all_to(1);
    publish(put_value(1, 44), 1);
    ring_consume(&ring);
    assert_int_equal(last_value[1], 44);
}

// It was held back as an active message, and could pass the put before it as a write.
FIXTURE_CASE(fixture, a_held_put_stays_packed_when_the_link_has_less_under_way)
{
    net.abilities = (struct net_abilities){.packed_bytes = 8, .packs_from = 2};
    struct ferry_command signal = put_value(1, 3);
    signal.ordered = true;
    for (uint64_t i = 1; i <= 3; i++) {
        publish(i < 3 ? put_value(1, i) : signal, 1);
        ring_consume(&ring);
    }
    links[1].completed = 1;
    ring_retry_backlog(path_to(1));
    assert_true(links[1].posted == 2 && !path_holds_sets(path_to(1)));
    complete_all_to(1);
    assert_true(links[1].posted == 3 && last_value[1] == 2);
}

FIXTURE_CASE(fixture, a_faster_put_does_not_stand_in_for_a_slower)
{
    publish(put_value(1, 1), 1);
    publish(put_value(2, 2), 1);
    ring_consume(&ring);
    complete_all_to(2);
    assert_int_equal(ring.status->complete, 0);
    complete_all_to(1);
    assert_int_equal(ring.status->complete, 2);
}

FIXTURE_CASE(fixture, a_refusal_holds_up_only_its_own_peer)
{
    refusing[1] = true;
    publish(put_value(1, 11), 1);
    publish(put_value(2, 22), 1);
    ring_consume(&ring);
    assert_int_equal(last_value[2], 22);
    complete_all_to(2);
    complete_all_to(1);
    assert_int_equal(ring.status->complete, 0);

    refusing[1] = false;
    publish(put_value(1, 12), 1);
    ring_consume(&ring);
    assert_int_equal(links[1].posted, 0); // it may not pass the one that was refused
    ring_retry_backlog(path_to(1));
    assert_int_equal(links[1].posted, 2);
    assert_int_equal(last_value[1], 12);
    complete_all_to(1);
    assert_int_equal(ring.status->complete, 3);
}

FIXTURE_CASE(fixture, a_fence_holds_back_later_commands_to_the_same_peer)
{
    publish(put_value(1, 1), 1);
    publish((struct ferry_command){.opcode = FERRY_OP_FENCE}, 1);
    publish(put_value(1, 2), 1);
    publish(put_value(1, 3), 1);
    publish(put_value(2, 4), 1);
    ring_consume(&ring);
    assert_int_equal(links[1].posted, 1);
    assert_int_equal(links[2].posted, 1);
    complete_all_to(1);
    assert_int_equal(links[1].posted, 3);
}

FIXTURE_CASE(fixture, a_signal_waits_for_its_data)
{
    publish(put_value(1, 1), 1);
    publish((struct ferry_command){.opcode = FERRY_OP_ATOMIC, .width = 8, .pe = 1, .ordered = 1},
            1);
    ring_consume(&ring);
    assert_int_equal(links[1].posted, 1);
    complete_all_to(1);
    assert_int_equal(links[1].posted, 2);
}

FIXTURE_CASE(fixture, a_reply_keeps_its_place_until_released)
{
    publish((struct ferry_command){.opcode = FERRY_OP_FETCH, .width = 8, .pe = 1}, 1);
    ring_consume(&ring);
    complete_all_to(1);
    assert_int_equal(ring.status->complete, 1);
    assert_int_equal(ring.status->freed, 0);
    ring.slots[0].word[0] = slot_for((struct ferry_command){.opcode = FERRY_OP_RELEASE}, 0).word[0];
    ring_retire(&ring);
    assert_int_equal(ring.status->freed, 1);
}

FIXTURE_CASE(fixture, skipped_slots_never_look_ready)
{
    struct ferry_command bounced = {
        .opcode = FERRY_OP_PUT_BOUNCED, .pe = 1, .b = FERRY_MAX_BOUNCED};
    // The fourth lap's tag is that of untouched memory.
    for (int i = 0; i < 3 * SLOTS / (int)FERRY_MAX_SPAN; i++) {
        publish(bounced, FERRY_MAX_SPAN);
        ring_consume(&ring);
        complete_all_to(1);
    }
    publish(put_value(1, 1), 1);
    ring_consume(&ring);
    assert_int_equal(ring.head, 3 * SLOTS + 1);
}

FIXTURE_CASE(fixture, a_drain_reaches_past_an_unfilled_slot)
{
    assert_int_equal(ring_published_end(&ring), 0);
    reserved += 5; // by a kernel that has not published yet
    publish(put_value(1, 1), 1);
    assert_false(ring_consume(&ring));
    assert_int_equal(ring_published_end(&ring), 6);
}
