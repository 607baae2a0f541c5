// Checks that every offset and length that comes from a peer is validated.
#include <string.h>

#include "boot/boot.h"
#include "heap/segment.h"
#include "net/tcp/link.h"
#include "proxy/am.h"
#include "unit/unit.h"

static uint64_t words[8];

static int create_heap_once(void **state)
{
    (void)state;
    if (job.n_pes == 0) {
        job.n_pes = 1;
        segment_create(SEGMENT_HOST, words)->extent = sizeof(words);
    }
    return 0;
}

static const struct fixture fixture = {create_heap_once, NULL};

static enum net_status offer(struct am_header message, size_t length, size_t reply_length)
{
    static struct net_endpoint endpoint;
    struct net_link link = {.endpoint = &endpoint};
    uint64_t reply[16];
    return am_serve(&link, &message, length, reply, reply_length);
}

static struct am_header add_at(uint64_t offset, uint8_t width)
{
    return (struct am_header){.kind = REQUEST_ATOMIC,
                              .atomic = FERRY_ATOMIC_ADD,
                              .width = width,
                              .offset = offset,
                              .operand = 5};
}

FIXTURE_CASE(fixture, atomics_stay_inside_and_aligned)
{
    assert_int_equal(offer(add_at(56, 8), AM_ATOMIC_BYTES, 8), NET_SERVED);
    assert_int_equal(words[7], 5);
    assert_int_equal(offer(add_at(64, 8), AM_ATOMIC_BYTES, 0), NET_INVALID);
    assert_int_equal(offer(add_at(UINT64_MAX - 7, 8), AM_ATOMIC_BYTES, 0), NET_INVALID);
    assert_int_equal(offer(add_at(4, 8), AM_ATOMIC_BYTES, 0), NET_INVALID);
    assert_int_equal(offer(add_at(0, 2), AM_ATOMIC_BYTES, 0), NET_INVALID);
    assert_int_equal(offer(add_at(0, 8), AM_ATOMIC_BYTES, 4), NET_INVALID);
    assert_int_equal(offer(add_at(0, 8), AM_TRANSFER_BYTES, 0), NET_INVALID);
    assert_int_equal(words[0], 0);
}

FIXTURE_CASE(fixture, transfers_stay_inside)
{
    struct am_header put = {.kind = REQUEST_PUT, .offset = 48, .operand = 7, .comparand = 8};
    assert_int_equal(offer(put, sizeof(put), 0), NET_SERVED);
    assert_int_equal(words[7], 8);
    put.offset++;
    assert_int_equal(offer(put, sizeof(put), 0), NET_INVALID);

    struct am_header get = {.kind = REQUEST_GET};
    assert_int_equal(offer(get, AM_TRANSFER_BYTES, 64), NET_SERVED);
    assert_int_equal(offer(get, AM_TRANSFER_BYTES, 65), NET_INVALID);
    assert_int_equal(offer(get, 8, 8), NET_INVALID);
}

static struct am_header strided(int kind, uint64_t offset, uint8_t block, uint64_t step)
{
    return (struct am_header){.kind = (uint8_t)kind,
                              .width = block,
                              .offset = offset,
                              .step = step,
                              .comparand = 0x8877665544332211}; // a put's payload
}

FIXTURE_CASE(fixture, strided_transfers_stay_inside)
{
    const size_t with_payload = sizeof(struct am_header);
    memset(words, 0, sizeof(words));
    assert_int_equal(offer(strided(REQUEST_PUT, 14, 2, 16), with_payload, 0), NET_SERVED);
    const uint64_t scattered[] = {0, 0x2211UL << 48, 0, 0x4433UL << 48,
                                  0, 0x6655UL << 48, 0, 0x8877UL << 48};
    assert_memory_equal(words, scattered, sizeof(words));
    assert_int_equal(offer(strided(REQUEST_GET, 14, 2, 16), AM_ATOMIC_BYTES, 8), NET_SERVED);
    assert_int_equal(offer(strided(REQUEST_GET, 56, 8, 0), AM_ATOMIC_BYTES, 128), NET_SERVED);

    for (int kind = REQUEST_PUT; kind <= REQUEST_GET; kind++) {
        size_t length = kind == REQUEST_PUT ? with_payload : AM_ATOMIC_BYTES;
        size_t reply_length = with_payload - length;
        // The third's step would go backwards, and the fourth's three steps wrap round to 2.
        const struct am_header wrong[] = {
            strided(kind, 15, 2, 16),   strided(kind, 14, 2, 17),
            strided(kind, 56, 4, -8UL), strided(kind, 0, 2, UINT64_MAX / 3 + 1),
            strided(kind, 0, 3, 4),     strided(kind, 0, 9, 9),
            strided(kind, -2UL, 2, 2)};
        for (size_t i = 0; i < COUNT_OF(wrong); i++)
            assert_int_equal(offer(wrong[i], length, reply_length), NET_INVALID);
        struct am_header good = strided(kind, 0, 2, 4);
        assert_int_equal(offer(good, AM_ATOMIC_BYTES, 0), NET_INVALID);
        assert_int_equal(offer(good, with_payload, 8), NET_INVALID);
        assert_int_equal(offer(good, AM_TRANSFER_BYTES, reply_length), NET_INVALID);
    }
    assert_memory_equal(words, scattered, sizeof(words));
}

static enum net_status serve_anything(struct segment *segment, const struct request *request,
                                      void **state)
{
    (void)segment, (void)request, (void)state;
    return NET_SERVED;
}

// A transport admits the longest header with the longest payload, but a put's header is shorter.
CASE(a_payload_fits_what_a_server_keeps_for_it)
{
    static struct am_header message[2 + NET_AM_PAYLOAD_MAX / sizeof(struct am_header)];
    static struct net_endpoint endpoint;
    struct net_link link = {.endpoint = &endpoint};
    segments[SEGMENT_GPU] = (struct segment){.extent = 1 << 20, .serve = serve_anything};
    for (uint8_t block = 0; block <= 1; block++) {
        *message = strided(REQUEST_PUT, 0, block, 2);
        message->segment = SEGMENT_GPU;
        size_t longest = (block ? AM_ATOMIC_BYTES : AM_TRANSFER_BYTES) + NET_AM_PAYLOAD_MAX;
        assert_int_equal(am_serve(&link, message, longest, NULL, 0), NET_SERVED);
        assert_int_equal(am_serve(&link, message, longest + 1, NULL, 0), NET_INVALID);
    }
    segments[SEGMENT_GPU] = (struct segment){0};
}

static struct am_header run_of(struct am_header first)
{
    first.is_run = true;
    return first;
}

FIXTURE_CASE(fixture, runs_are_checked_item_by_item)
{
    static struct net_endpoint endpoint;
    struct net_link link = {.endpoint = &endpoint};
    memset(words, 0, sizeof(words));
    uint64_t adds[] = {run_of(add_at(0, 4)).op_word, 8, 1, 12, 2, 8, 3, 62, 4};
    assert_int_equal(am_serve(&link, adds, 56, NULL, 0), NET_SERVED);
    assert_int_equal(words[1], 0x200000004);
    assert_int_equal(am_serve(&link, adds, sizeof(adds), NULL, 0), NET_INVALID);
    uint64_t puts[] = {am_op_word(REQUEST_PUT, 0, 0, 3) | AM_RUN, 61, 0x11223344, 62, 0};
    assert_int_equal(am_serve(&link, puts, sizeof(puts), NULL, 0), NET_INVALID);
    assert_int_equal(words[7], 0x2233440000000000);

    struct am_header swap = run_of(add_at(0, 8));
    swap.atomic = FERRY_ATOMIC_COMPARE_SWAP;
    const struct am_header wrong[] = {swap,
                                      run_of(add_at(4, 8)),
                                      run_of(add_at(UINT64_MAX - 7, 8)),
                                      run_of((struct am_header){.kind = REQUEST_GET, .width = 8}),
                                      run_of((struct am_header){.kind = REQUEST_PUT, .width = 0}),
                                      run_of((struct am_header){.kind = REQUEST_PUT, .width = 9})};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(offer(wrong[i], AM_ATOMIC_BYTES, 0), NET_INVALID);
    assert_int_equal(offer(run_of(add_at(0, 8)), AM_ATOMIC_BYTES, 8), NET_INVALID);
    assert_int_equal(offer(run_of(add_at(0, 8)), sizeof(struct am_header), 0), NET_INVALID);
    segments[SEGMENT_HOST].domain = DOMAIN_SERVER;
    assert_int_equal(offer(run_of(add_at(0, 8)), AM_ATOMIC_BYTES, 0), NET_INVALID);
    segments[SEGMENT_HOST].domain = DOMAIN_CPU;
    assert_int_equal(words[0], 0);
}

FIXTURE_CASE(fixture, only_symmetric_segments_are_served)
{
    const uint32_t ids[] = {SEGMENT_GPU, FERRY_MAX_SEGMENTS - 1, FERRY_MAX_SEGMENTS, UINT32_MAX};
    segment_create_local_only(FERRY_MAX_SEGMENTS - 1, words)->extent = sizeof(words);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct am_header get = {.kind = REQUEST_GET, .segment = ids[i]};
        assert_int_equal(offer(get, AM_TRANSFER_BYTES, 8), NET_INVALID);
    }
}

FIXTURE_CASE(fixture, tcp_reaches_only_registered_ranges)
{
    struct net_reason why;
    struct net_region *region = tcp_register(&(struct net_memory){words, 64, false, -1, 0}, &why);
    uint16_t index = (uint16_t)region->key.word[0];
    assert_ptr_equal(tcp_resolve(index, 56, 8), &words[7]);
    assert_null(tcp_resolve(index, 57, 8));
    assert_null(tcp_resolve(index, UINT64_MAX, 2));
    assert_null(tcp_resolve(index, 8, SIZE_MAX));
    assert_null(tcp_resolve(index + 1, 0, 1));
    tcp_deregister(region);
    assert_null(tcp_resolve(index, 0, 1));
}
