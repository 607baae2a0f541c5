// Checks what a job reports when the mock NICs, or the machine, cannot give the verbs transport
// what it needs.
#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "faults/harness.h"
#include "net/component.h"
#include "net/rdma/internal.h"
#include "proxy/shard.h"
#include "rdma/mock/mock.h"

#define ON_NICS "FERRY_TRANSPORT=verbs FERRY_DIRECT=0 SHMEM_SYMMETRIC_SIZE=1M"

static bool is_unprivileged, lacks_descriptors;
static size_t refused_length;
static char only_match[64]; // of any pattern, unless it is empty

int __real_mlock2(const void *start, size_t length, unsigned flags);
int __real_eventfd(unsigned count, int flags);
int __real_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found);
void *__real_mmap(void *start, size_t length, int access, int flags, int file, off_t offset);

int __wrap_mlock2(const void *start, size_t length, unsigned flags)
{
    errno = ENOMEM;
    return is_unprivileged ? -1 : __real_mlock2(start, length, flags);
}

int __wrap_eventfd(unsigned count, int flags)
{
    errno = EMFILE;
    return lacks_descriptors ? -1 : __real_eventfd(count, flags);
}

int __wrap_glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
    return only_match[0] ? __real_glob(only_match, GLOB_NOCHECK, on_error, found)
                         : __real_glob(pattern, flags, on_error, found);
}

void *__wrap_mmap(void *start, size_t length, int access, int flags, int file, off_t offset)
{
    errno = ENOMEM;
    return length == refused_length ? MAP_FAILED
                                    : __real_mmap(start, length, access, flags, file, offset);
}

static void limit_locked_memory(void)
{
    is_unprivileged = true;
    CHECK_EQUAL(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){16 << 10, 64 << 10}), 0);
}

JOB_CASE(low_memlock, 1, ON_NICS, 1,
         "verbs transport cannot start: mock0:1 needs at least *memlock limit is 64 KiB; raise it")
{
    limit_locked_memory();
    shmem_init();
}

JOB_CASE(
    heap_beyond_memlock, 1, ON_NICS, 0,
    "has no room for 8 bytes: mock0:1 cannot register *; the memlock limit is 64 KiB, so raise it")
{
    shmem_init();
    limit_locked_memory();
    mock_verbs.registration_error = ENOMEM;
    CHECK(!shmem_malloc(8));
    shmem_finalize();
}

JOB_CASE(limited_memlock_is_not_spent_twice, 1, ON_NICS, 0, "")
{
    shmem_init();
    limit_locked_memory();
    mock_verbs.counts = (struct mock_counts){0};
    CHECK(shmem_malloc(8));
    CHECK(mock_verbs.counts.by_address > 0 && mock_verbs.counts.relaxed_regions == 0);
    shmem_finalize();
}

JOB_CASE(bad_partition, 1, ON_NICS " FERRY_VERBS_PKEY=0x18001", 1,
         "FERRY_VERBS_PKEY is \"0x18001\", which is not valid; it takes a key such as 0x8001")
{
    shmem_init();
}

JOB_CASE(overrun_queue, 1, ON_NICS, 1, "mock0:1 has failed: CQ error; look in dmesg")
{
    static long word;
    shmem_init();
    mock_raise(0, IBV_EVENT_CQ_ERR);
    for (;;)
        shmem_long_g(&word, 0);
}

// bnxt_re leaves errno alone when a limit is exceeded.
static bool refuses_pairs_silently(const char *function, const void *site)
{
    (void)site;
    errno = 0;
    return strcmp(function, "ibv_create_qp") == 0;
}

JOB_CASE(no_queue_pair_and_no_reason, 1, ON_NICS, 1,
         "mock0:1 cannot make a queue pair for PE 0: Invalid argument")
{
    static long word;
    mock_verbs.refuses = refuses_pairs_silently;
    shmem_init();
    shmem_long_g(&word, 0);
}

static int time_out(void)
{
    return ETIMEDOUT;
}

JOB_CASE(silent_neighbour, 1, ON_NICS " FERRY_CONNECT_TIMEOUT=0.2", 1,
         "mock0:1 cannot reach PE 0: no neighbour has answered for 0.2 s (FERRY_CONNECT_TIMEOUT)")
{
    static long word;
    shmem_init();
    mock_verbs.resolve = time_out;
    shmem_long_g(&word, 0);
}

// The mock's NICs go by address, so they would not show a page that is pinned. They count what
// they carry, though.
JOB_CASE(static_data_stays_off_the_nics, 1, ON_NICS, 0, "")
{
    static char source[100000], target[sizeof(source)], fetched[sizeof(source)];
    shmem_init();
    long *in_heap = shmem_calloc(1, sizeof(*in_heap));
    CHECK(!segments[SEGMENT_STATIC].keys);
    mock_verbs.counts = (struct mock_counts){0};
    shmem_putmem(target, memset(source, 7, sizeof(source)), sizeof(source), 0);
    shmem_char_p(&source[0], 8, 0);
    shmem_long_p(in_heap, 6, 0);
    shmem_quiet();
    shmem_getmem(fetched, target, sizeof(target), 0);
    CHECK(source[0] == 8 && fetched[0] == 7 && fetched[sizeof(fetched) - 1] == 7 && *in_heap == 6);
    CHECK_EQUAL(mock_verbs.counts.writes[0] + mock_verbs.counts.writes[1], 1);
    shmem_finalize();
}

JOB_CASE(no_buffers, 1, ON_NICS, 1, "cannot map * bytes of network buffers: Cannot allocate memory")
{
    refused_length = rdma_endpoint_bytes();
    shmem_init();
}

JOB_CASE(no_eventfd, 1, ON_NICS, 1, "cannot make an event descriptor: *; raise `ulimit -n`")
{
    lacks_descriptors = true;
    shmem_init();
}

JOB_CASE(one_port_is_down, 2, ON_NICS, 1,
         "PE 1: shmem_init: the verbs transport cannot start: port mock0:1 is down")
{
    if (forked_pe == 1)
        mock_verbs.port_state = IBV_PORT_DOWN;
    shmem_init();
}

JOB_CASE(iwarp_nic, 1, ON_NICS " FERRY_RDMA_DEVICES=mock0", 1,
         "cannot start: mock0 is neither InfiniBand nor RoCE; use FERRY_TRANSPORT=ofi")
{
    ibv_get_device_list(&(int){0})[0]->transport_type = IBV_TRANSPORT_IWARP;
    shmem_init();
}

// Every one, as the transport tries again with less inline data.
static bool refuses_pairs(const char *function, const void *site)
{
    (void)site;
    errno = ENOMEM;
    return strcmp(function, "ibv_create_qp") == 0;
}

JOB_CASE(no_queue_pair, 1, ON_NICS, 1,
         "mock0:1 cannot make a queue pair for PE 0: Cannot allocate memory; raise `ulimit -l`")
{
    static long word;
    mock_verbs.refuses = refuses_pairs;
    shmem_init();
    shmem_long_g(&word, 0);
}

JOB_CASE(roce_without_an_address, 1, ON_NICS, 1,
         "cannot start: mock0:1 has no usable GID, as lo has no IP address here beyond")
{
    mock_verbs.is_ethernet = true;
    shmem_init();
}

// The wire keeps a block while the peer answers every ping. Each tick stands for a second.
static void stand_still(bool is_closing)
{
    shmem_init();
    shmem_long_g(shmem_malloc(sizeof(long)), 0);
    lock_acquire(&shards->lock);
    struct rdma_link *link = link_of(net_link_to(shards->endpoint, 0, CHANNEL_HOST));
    net.closing = is_closing;
    link->heartbeat.batches++;
    for (int tick = 0; tick < 10; tick++) {
        heartbeat_tick(&endpoint_of(link)->ticks, 0);
        while (link->heartbeat.pinged)
            net_poll(shards->endpoint, true);
    }
    CHECK(link->failed);
}

JOB_CASE(wire_stands_still, 1, ON_NICS " FERRY_LINK_TIMEOUT=3", 1,
         "mock0:1 cannot reach PE 0: nothing has come through for 3 s (FERRY_LINK_TIMEOUT)")
{
    stand_still(false);
}

JOB_CASE(wire_stands_still_at_the_end, 1, ON_NICS " FERRY_LINK_TIMEOUT=3", 0, "")
{
    stand_still(true);
    _exit(0); // the failed link could not finalize
}

// Given what sysfs says of the machine's only NIC, or NULL if that cannot be read.
static bool finds_hardware(const char *node_type)
{
    int file = node_type ? memfd_create("node_type", 0) : -1;
    CHECK(!node_type || dprintf(file, "%s\n", node_type) > 0);
    snprintf(only_match, sizeof(only_match), "/proc/self/fd/%d", file);
    return verbs_component.has_hardware();
}

JOB_CASE(kinds_of_nic, 1, "", 0, "")
{
    CHECK(finds_hardware("1: CA") && !finds_hardware("4: RNIC") && !finds_hardware(NULL));
}
