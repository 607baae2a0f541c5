// Feeds a ring of small puts to the engine on the mock, and checks that each batch takes one
// doorbell. The script put-cost counts the instructions in `drain_ring`.
//   put_cost alike|unlike   with unlike, no put has the width of the one before it
#include <shmem.h>
#include <string.h>

#include "mock/mock.h"
#include "net/rdma/rdma.h"
#include "proxy/ring.h"
#include "support/check.h"

#define LOG2_SLOTS 9
#define SLOTS (1 << LOG2_SLOTS)
#define LAPS 200

static struct ring ring;

static void fill_ring(const uint64_t *words, bool alike)
{
    for (uint64_t position = ring.head; position < ring.head + SLOTS; position++) {
        struct ferry_command command = {
            .opcode = FERRY_OP_PUT_VALUE,
            .width = alike || position % 2 ? 8 : 4,
            .segment = SEGMENT_HOST,
            .offset = (uint64_t)((const char *)&words[position % SLOTS] - segments->base),
            .a = position};
        ring.slots[position % SLOTS] =
            ferry_slot_encode(&command, ferry_lap_tag(position, LOG2_SLOTS));
    }
}

static void turn_until_freed(void)
{
    for (uint64_t end = ring.head + SLOTS; ring.freed < end;)
        shard_progress(shards, 0);
}

NOINLINE void drain_ring(void);

void drain_ring(void)
{
    turn_until_freed();
}

NOINLINE void run_laps(uint64_t *words, bool alike);

void run_laps(uint64_t *words, bool alike)
{
    for (uint64_t lap = 1; lap <= LAPS; lap++) {
        fill_ring(words, alike);
        drain_ring();
        for (uint64_t i = 0; i < SLOTS; i++)
            CHECK_EQUAL(words[i], lap * SLOTS + i);
    }
}

int main(int argc, char **argv)
{
    static _Alignas(CACHE_LINE) char memory[1 << 18];
    CHECK(argc == 2 && ferry_ring_bytes(SLOTS) <= sizeof memory);
    bool alike = strcmp(argv[1], "alike") == 0;
    shmem_init();
    uint64_t *words = shmem_calloc(SLOTS, sizeof *words);
    lock_acquire(&shards->lock);
    ring_open(&ring, shards, CHANNEL_DEVICE, memory, SLOTS);
    shards->rings = &ring;
    fill_ring(words, alike);
    turn_until_freed(); // the link comes up

    mock_verbs.counts = (struct mock_counts){0};
    run_laps(words, alike);
    struct mock_counts seen = mock_verbs.counts;
    CHECK(seen.requests == (long)LAPS * SLOTS && seen.inlined == seen.requests);
    CHECK(seen.signalled == seen.requests / RDMA_BATCH_OPERATIONS &&
          seen.doorbells <= seen.signalled);
    printf("%ld puts, %ld doorbells\n", seen.requests, seen.doorbells);

    shards->rings = NULL;
    ring_close(&ring);
    lock_release(&shards->lock);
    shmem_finalize();
    return 0;
}
