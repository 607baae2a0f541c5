// Checks what only the library's internal interfaces show of collectives: how many network
// operations they take, and how kernels' barriers are queued and flushed.
#include <shmemx.h>
#include <string.h>
#include <unistd.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "coll/team.h"
#include "heap/segment.h"
#include "proxy/engine.h"
#include "proxy/proxy.h"
#include "proxy/sleeps.h"
#include "support/cases.h"
#include "support/check.h"

#define SMALL 8
#define LARGE ((size_t)1 << 18)
#define MOST_PES 64

static char *dest;
static char *source;
static int n_pes;

// How many operations this PE has given to the transport.
static uint64_t operations_posted(void)
{
    uint64_t posted = 0;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        lock_acquire(&shard->lock);
        for (int channel = 0; channel < NET_MAX_CHANNELS; channel++) {
            for (int pe = 0; pe < job.n_pes; pe++) {
                const struct path *path = shard_find_path(shard, channel, pe);
                posted += path ? path->link->posted : 0;
            }
        }
        lock_release(&shard->lock);
    }
    return posted;
}

// One call on a new team, whose empty mailbox needs no barrier of its own. Returns the operations
// that all PEs together gave to the network.
static long count_messages(void (*collective)(shmem_team_t team, size_t length), size_t length)
{
    static long count;
    shmem_team_t team;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &team), 0);
    uint64_t before = operations_posted();
    collective(team, length);
    count = (long)(operations_posted() - before);
    shmem_team_destroy(team);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &count, &count, 1);
    return count;
}

static void barrier(shmem_team_t team, size_t length)
{
    (void)length;
    shmem_team_sync(team);
}

static void broadcast(shmem_team_t team, size_t length)
{
    shmem_broadcastmem(team, dest, source, length, n_pes - 1);
}

static void reduce(shmem_team_t team, size_t length)
{
    shmem_uchar_sum_reduce(team, (void *)dest, (void *)source, length);
}

static void scan(shmem_team_t team, size_t length)
{
    shmem_uchar_sum_inscan(team, (void *)dest, (void *)source, length);
}

static void fcollect(shmem_team_t team, size_t length)
{
    shmem_fcollectmem(team, dest, source, length);
}

static void alltoall(shmem_team_t team, size_t length)
{
    shmem_alltoallmem(team, dest, source, length);
}

static void collect(shmem_team_t team, size_t length)
{
    shmem_collectmem(team, dest, source, length);
}

static void uneven(shmem_team_t team, size_t length)
{
    size_t offsets[MOST_PES], lengths[MOST_PES];
    for (int pe = 0; pe < n_pes; pe++) {
        offsets[pe] = pe * length;
        lengths[pe] = length;
    }
    shmemx_alltoallmem_uneven(team, dest, offsets, lengths, source, offsets, lengths);
}

static void gather(shmem_team_t team, size_t length)
{
    shmemx_gathermem(team, dest, source, length, 1);
}

static void scatter(shmem_team_t team, size_t length)
{
    shmemx_scattermem(team, dest, source, length, 1);
}

static void reduce_root(shmem_team_t team, size_t length)
{
    shmemx_uchar_sum_reduce_root(team, (void *)dest, (void *)source, length, 1);
}

static void reduce_scatter(shmem_team_t team, size_t length)
{
    shmemx_uchar_sum_reducescatter(team, (void *)dest, (void *)source, length);
}

// Among a few nodes with a PE each, these take one message on each link that their data needs, with
// no barrier, request or reply. A notice is two writes and a signal.
static void check_direct_counts(long nodes, size_t length)
{
    CHECK_EQUAL(count_messages(gather, length), 2 * (nodes - 1));
    CHECK_EQUAL(count_messages(scatter, length), 2 * (nodes - 1));
    CHECK_EQUAL(count_messages(reduce_root, length), 2 * (nodes - 1));
    CHECK_EQUAL(count_messages(scan, length), 2 * (nodes - 1));
    CHECK_EQUAL(count_messages(reduce_scatter, length), 2 * nodes * (nodes - 1));
    CHECK_EQUAL(count_messages(collect, length), 3 * nodes * (nodes - 1));
    CHECK_EQUAL(count_messages(uneven, length), 3 * nodes * (nodes - 1));
}

// What one node sends to another goes as a bundle, which is forwarded if it has up to 256 bytes.
static void check_alltoall_count(long nodes, long levels, long length)
{
    long bundle = n_pes / nodes * (n_pes / nodes) * length;
    long eager_messages = nodes > 4 && bundle <= 256 ? levels : nodes - 1;
    CHECK_EQUAL(count_messages(alltoall, length), 2 * nodes * eager_messages);
}

// For nodes of equal size, of which there are a power of two. An eager message is a write and a
// signal.
static void check_small_counts(long nodes, long levels)
{
    CHECK_EQUAL(count_messages(barrier, 0), nodes * levels);
    CHECK_EQUAL(count_messages(broadcast, SMALL), 2 * (nodes - 1));
    CHECK_EQUAL(count_messages(reduce, SMALL), 2 * nodes * levels);
    CHECK_EQUAL(count_messages(fcollect, SMALL), 2 * nodes * levels);
    check_alltoall_count(nodes, levels, SMALL / 2);
    check_alltoall_count(nodes, levels, SMALL);
    if (nodes == n_pes)
        CHECK_EQUAL(count_messages(scan, SMALL),
                    2 * (nodes <= 5 ? nodes - 1 : nodes * levels - (nodes - 1)));
}

// A transport may take a long transfer in several operations, so these have a range: from one for
// each transfer and signal, up to one more for each 16 KiB.
static void check_range(long count, long messages, size_t bytes)
{
    if (shmem_my_pe() == 0)
        printf("%ld operations for %ld messages of %zu bytes\n", count, messages, bytes);
    CHECK(count >= messages && count <= messages + (long)(bytes >> 14));
}

static void check_large_counts(long nodes, long levels)
{
    size_t once_to_each = (nodes - 1) * LARGE;
    // A signal up each edge of a tree, and then two chunks down it.
    check_range(count_messages(broadcast, LARGE), 5 * (nodes - 1), once_to_each);
    // At each level a write and a signal, or a signal and a read, and on the way back the first
    // two.
    check_range(count_messages(reduce, LARGE), 4 * nodes * levels, 2 * once_to_each);
}

CASE(messages)
{
    dest = shmem_calloc(1, LARGE);
    source = shmem_calloc(1, LARGE);
    long nodes = n_pes / shmem_team_n_pes(SHMEM_TEAM_SHARED);
    long levels = __builtin_ctzl(nodes);
    CHECK(dest && source && n_pes <= MOST_PES && nodes == 1L << levels && nodes > 1);
    check_small_counts(nodes, levels);
    check_large_counts(nodes, levels);
    if (nodes == n_pes && nodes <= 4) {
        check_direct_counts(nodes, SMALL);
        check_direct_counts(nodes, 5000);
    }
}

// Each of the other nodes sends the first one message, and gets one back.
CASE(hub_messages)
{
    dest = shmem_calloc(1, LARGE);
    source = shmem_calloc(1, LARGE);
    long spokes = n_pes / shmem_team_n_pes(SHMEM_TEAM_SHARED) - 1;
    CHECK_EQUAL(count_messages(barrier, 0), 2 * spokes);
    CHECK_EQUAL(count_messages(reduce, SMALL), 4 * spokes);
    CHECK_EQUAL(count_messages(fcollect, SMALL), 4 * spokes);
}

// Every PE learns whether the tags differ, and later barriers are none the worse.
CASE(tagged_barriers)
{
    CHECK(coll_barrier_takes_tags());
    for (uint64_t turn = 0; turn < 300; turn++) {
        uint64_t tag = turn * UINT64_C(0x9e3779b97f4a7c15);
        bool is_odd_one = (int)(turn % n_pes) == shmem_my_pe();
        CHECK(coll_barrier_all_tagged("test", tag));
        CHECK(!coll_barrier_all_tagged("test", tag ^ (uint64_t)is_odd_one << turn % 50));
        shmem_sync_all();
    }
}

// A member that has arrived looks at the counter again only after the first member has closed the
// team, and the next team has begun to count.
CASE(counter_outlives_team)
{
    struct counter_words words = {0};
    struct counter first = {.words = &words, .members = {2, 0, (int[]){job.pe, job.pe}}};
    struct counter late = first, next = first;
    late.members.rank = 1;
    CHECK(!counter_advance(&late) && !counter_advance(&late));
    CHECK(counter_advance(&first));
    counter_reset(&words);
    CHECK(!counter_advance(&next));
    CHECK(counter_advance(&late));
    CHECK(!counter_advance(&next));
}

// Teams of every shape leave their slot zeroed, whatever part of it they have used. Only the count
// of their collectives stays.
CASE(slots_are_left_zeroed)
{
    dest = shmem_malloc(LARGE);
    source = memset(shmem_malloc(LARGE), 0xff, LARGE);
    for (size_t length = 1; length * n_pes <= LARGE; length *= 7) {
        shmem_team_t team;
        CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, n_pes, NULL, 0, &team), 0);
        for (int turn = 0; turn < 12; turn++) {
            broadcast(team, length);
            collect(team, length);
            reduce(team, length);
            barrier(team, length);
        }
        int slot = PREDEFINED_SLOTS;
        while (team_handle(team_in_slot(slot)) != team)
            slot++;
        struct arrivals arrivals = team_in_slot(slot)->arrivals;
        shmem_team_destroy(team);
        uint64_t *count = control_own(arrivals.offset);
        CHECK_EQUAL(*count, arrivals.entered);
        *count = 0;
        const char *bytes = control_own(slot_offset(slot));
        for (size_t i = sizeof(struct counter_words); i < slot_size(slot); i++)
            CHECK_EQUAL(bytes[i], 0);
    }
}

// A ring that this thread fills as a kernel would, for less than one lap.
struct kernel {
    struct ring_set *rings;
    struct ferry_ring_status *ring;
    uint64_t position;
    uint64_t finished[2];
    uint64_t begun[2];
    bool untimed; // the clock wakes no proxy
};

static void begin_barriers(struct kernel *kernel, int team, int count)
{
    struct ferry_command command = {.opcode = FERRY_OP_SYNC, .a = (uint64_t)team};
    struct ferry_slot slot = ferry_slot_encode(&command, ferry_lap_tag(0, 0));
    for (int i = 0; i < count; i++) {
        CHECK(kernel->position < engine_ring_shape().slots);
        struct ferry_slot *place = (struct ferry_slot *)(kernel->ring + 1) + kernel->position++;
        for (int word = 0; word < 4; word++)
            __atomic_store_n(&place->word[word], slot.word[word], __ATOMIC_RELEASE);
    }
    __atomic_store_n(&kernel->ring->published, kernel->position, __ATOMIC_RELEASE);
    kernel->begun[team] += count;
    // In place of the clock, by which a proxy finds commands. A barrier's is complete at once.
    while (kernel->untimed &&
           __atomic_load_n(&kernel->ring->complete, __ATOMIC_ACQUIRE) < kernel->position) {
        proxies_note_rings();
        usleep(100);
    }
}

static uint64_t finished(const struct kernel *kernel, int team)
{
    return __atomic_load_n(&kernel->finished[team], __ATOMIC_ACQUIRE);
}

// With no call of the library, as a kernel waits.
static void await_barriers(const struct kernel *kernel, int team)
{
    while (finished(kernel, team) < kernel->begun[team])
        usleep(100);
    CHECK_EQUAL(finished(kernel, team), kernel->begun[team]);
}

static void start_kernel(struct kernel *kernel, struct members flushed)
{
    // As if no PE mapped another, so that all are leaders.
    for (int slot = 0; slot < (int)COUNT_OF(kernel->finished); slot++) {
        struct team *team = team_in_slot(slot);
        team_plan_device_barrier(team, team->node.members, team->leaders.members);
    }
    struct ring_shape shape = engine_ring_shape();
    size_t bytes = shape.count * ferry_ring_bytes(shape.slots);
    kernel->ring = aligned_alloc(CACHE_LINE, bytes);
    CHECK(kernel->ring);
    memset(kernel->ring, 0, bytes);
    kernel->rings = engine_attach_rings(&device_context, kernel->ring);
    coll_start_device(kernel->finished, COUNT_OF(kernel->finished), flushed);
    shmem_sync_all();
}

static void stop_kernel(struct kernel *kernel)
{
    engine_detach_rings("test", kernel->rings);
    coll_stop_device();
    free(kernel->ring);
}

// One PE holds back its kernel's barriers on the world. The others' stay queued behind it, while
// host barriers, and kernels' barriers on another team, go on.
static void check_kernel_barriers(bool untimed)
{
    struct kernel kernel = {.untimed = untimed};
    start_kernel(&kernel, (struct members){0});
    sleeps_ignore_clock(untimed);

    for (int turn = 0; turn < 30; turn++) {
        int count = 1 + turn % 7 * 5;
        uint64_t before = kernel.begun[SLOT_WORLD];
        bool is_late = shmem_my_pe() == turn % n_pes;
        begin_barriers(&kernel, SLOT_WORLD, is_late ? 0 : count);
        begin_barriers(&kernel, SLOT_SHARED, 2);
        shmem_barrier_all();
        await_barriers(&kernel, SLOT_SHARED);
        shmem_barrier_all();
        CHECK_EQUAL(finished(&kernel, SLOT_WORLD), before);
        shmem_sync_all();
        if (untimed)
            sleeps_await_untimed((int)settings.proxies);
        if (is_late)
            begin_barriers(&kernel, SLOT_WORLD, count);
        await_barriers(&kernel, SLOT_WORLD);
    }
    stop_kernel(&kernel);
}

CASE(kernel_barriers)
{
    check_kernel_barriers(false);
}

CASE(untimed_barriers)
{
    check_kernel_barriers(true);
}

static _Atomic int flushes_seen, flushes_allowed;

static enum net_status serve_flush(struct segment *segment, const struct request *request,
                                   void **state)
{
    CHECK(request->kind == REQUEST_GET);
    flushes_seen += !*state;
    *state = segment;
    if (flushes_seen > flushes_allowed)
        return NET_LATER;
    memset(request->reply, 0, request->length);
    *state = NULL;
    return NET_SERVED;
}

// Each PE in turn has a slow flush. No PE of its node may leave the barrier before that is
// complete.
CASE(barrier_flush)
{
    static uint64_t word;
    struct segment *heap = segment_create(SEGMENT_GPU, &word);
    heap->device = heap->relayed = true;
    heap->serve = serve_flush;
    segment_set_extent(heap, sizeof(word));
    struct kernel kernel = {0};
    start_kernel(&kernel, team_in_slot(SLOT_SHARED)->all.members);
    int n_local = shmem_team_n_pes(SHMEM_TEAM_SHARED);
    for (int turn = 0; turn < 2 * n_pes; turn++) {
        int slow = turn % n_pes, before = turn * n_local;
        bool is_held = shmem_team_translate_pe(SHMEM_TEAM_WORLD, slow, SHMEM_TEAM_SHARED) >= 0;
        flushes_allowed = shmem_my_pe() == slow ? before : before + n_local;
        shmem_sync_all();
        begin_barriers(&kernel, SLOT_WORLD, 1);
        while (flushes_seen < before + n_local)
            usleep(100);
        if (!is_held)
            await_barriers(&kernel, SLOT_WORLD);
        for (int look = 0; look < 20; look++) {
            CHECK_EQUAL(finished(&kernel, SLOT_WORLD), turn + !is_held);
            shmem_barrier_all();
        }
        flushes_allowed = before + n_local;
        engine_wake_tasks();
        await_barriers(&kernel, SLOT_WORLD);
        CHECK_EQUAL(flushes_seen, before + n_local);
    }
    shmem_sync_all();
    stop_kernel(&kernel);
    segment_destroy(heap);
}

// Stands in for a GPU heap in device memory: a segment that must not be touched.
CASE(device_memory)
{
    static long word;
    long *on_device = shmem_malloc(sizeof(long));
    segments[SEGMENT_HOST].device = true;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &word, on_device, 1);
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    shmem_init();
    n_pes = shmem_n_pes();
    cases_run(NULL);
    shmem_finalize();
    return 0;
}
