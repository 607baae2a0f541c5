// Failures that a PE raises itself, and what the engine does afterwards.
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/failure.h"
#include "ferry/ring.h"
#include "net/node/node.h"
#include "proxy/engine.h"
#include "proxy/shard.h"
#include "survivor.h"

#define BYTES (4 << 20)
#define POISON 0x5a

static char block[BYTES];
static long word;

static void abort_on(int pe)
{
    char cause[64];
    snprintf(cause, sizeof(cause), "PE %d reports: shmemx_job_abort: a reason", pe);
    if (shmem_my_pe() == pe) {
        shmemx_job_abort("a reason");
        shmemx_job_abort("another");
        expect_failure(SHMEMX_ERROR_ABORTED, "shmemx_job_abort: a reason");
    } else {
        await_failure(SHMEMX_ERROR_PEER_LOST, cause);
    }
}

// abort PE
CASE(abort)
{
    start();
    gather_at((int)case_number(0));
    abort_on((int)case_number(0));
    failure_await_peers();
    finish();
}

CASE(abort_outside_a_job)
{
    shmemx_errors_return(1);
    for (int round = 0; round < 2; round++) {
        shmemx_job_abort("there is no job");
        CHECK_EQUAL(shmemx_job_status(), SHMEMX_SUCCESS);
        shmem_init();
        shmem_barrier_all();
        shmem_finalize();
        CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    }
}

static long cpu_milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

// PE 0 aborts with gets and puts under way to the last PE, and reuses their buffers at once. The
// sleep gives an engine that went on the time to show it.
static void abort_in_flight(char *remote, char *dest, char *source)
{
    int last = shmem_n_pes() - 1;
    shmem_getmem(dest, remote, 64, last); // brings the link up
    gather_at(0);
    if (shmem_my_pe() == 0) {
        shmem_putmem_nbi(remote, source, BYTES, last);
        shmem_getmem_nbi(dest, remote, BYTES, last);
        shmem_long_atomic_fetch_nbi((long *)dest, &word, last);
    }
    abort_on(0);
    memset(source, POISON, BYTES);
    memset(dest, POISON, BYTES);
    long cpu_before = cpu_milliseconds();
    sleep_for(200);
    CHECK(cpu_milliseconds() - cpu_before < 50);
    CHECK(dest[0] == POISON && memcmp(dest, dest + 1, BYTES - 1) == 0);
    CHECK(!memchr(remote, POISON, BYTES));
    finish();
}

CASE(private_buffers_in_flight)
{
    start();
    char *buffers = calloc(2, BYTES);
    abort_in_flight(block, buffers, buffers + BYTES);
    free(buffers);
}

// A NIC uses these in place.
CASE(registered_buffers_in_flight)
{
    start();
    char *heap = shmem_calloc(3, BYTES);
    CHECK(heap);
    abort_in_flight(heap, heap + BYTES, heap + 2 * BYTES);
}

// PE 1 stands for a node peer that has yet to hear of the failure, and so goes on copying.
CASE(late_copy)
{
    start();
    _Atomic int *halted = shmem_ptr(shmem_calloc(1, sizeof(int)), 0);
    gather_at(0);
    node_ask_for_copies(shards[0].endpoint, true);
    abort_on(0);
    if (shmem_my_pe() == 0)
        *halted = 1;
    while (!*halted)
        sleep_for(1);
    if (shmem_my_pe() == 1) {
        size_t offset = (size_t)(block - segments[SEGMENT_STATIC].base);
        bool copied = node_copy(shards[0].endpoint, 0, true, offset, block, BYTES);
        *halted = 2;
        CHECK(!copied);
    }
    while (*halted != 2)
        sleep_for(1);
    finish();
}

// A good command follows the bad one, and must not take effect.
CASE(damaged_ring)
{
    start();
    struct ring_shape shape = engine_ring_shape();
    size_t bytes = shape.count * ferry_ring_bytes(shape.slots);
    struct ferry_ring_status *status =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct ferry_slot *slots = (struct ferry_slot *)(status + 1);
    struct ferry_command put = {.opcode = FERRY_OP_PUT_VALUE,
                                .width = sizeof(word),
                                .segment = SEGMENT_STATIC,
                                .offset = (size_t)((char *)&word - segments[SEGMENT_STATIC].base),
                                .a = 1};
    uint64_t tag = ferry_lap_tag(0, (uint32_t)__builtin_ctz(shape.slots));
    slots[0] = ferry_slot_encode(&put, tag);
    slots[1] = ferry_slot_encode(&(struct ferry_command){.opcode = 15}, tag);
    put.a = 2;
    slots[2] = ferry_slot_encode(&put, tag);

    struct ring_set *rings = engine_attach_rings(&device_context, status);
    await_failure(SHMEMX_ERROR_SYSTEM, "is no command");
    // As a kernel's quiet would. Pairs with the store in ring_abandon.
    while (__atomic_load_n(&status->complete, __ATOMIC_ACQUIRE) < 3)
        sleep_for(1);
    CHECK_EQUAL(word, 1);
    CHECK_EQUAL(engine_detach_rings("detach", rings), STATUS_SYSTEM);
    finish();
}

CASE(unmapped_source)
{
    start();
    gather_at(0);
    if (shmem_my_pe() == 0) {
        void *source = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        shmem_putmem_nbi(block, source, BYTES, 1);
        shmem_quiet();
    }
    await_failure(shmem_my_pe() == 0 ? SHMEMX_ERROR_INVALID : SHMEMX_ERROR_PEER_LOST, "not mapped");
    finish();
}

// no_link PE RESOURCE: that PE lacks something for the link that PE 0 needs.
CASE(no_link)
{
    start();
    bool lacks = shmem_my_pe() == case_number(0);
    bool of_files = strcmp(case_argument(1), "descriptors") == 0;
    int resource = of_files ? RLIMIT_NOFILE : RLIMIT_FSIZE;
    shmem_ctx_t context;
    CHECK_EQUAL(shmem_ctx_create(0, &context), 0);
    shmem_long_g(&word, 1 - shmem_my_pe()); // the link for gather_at
    shmem_barrier_all();
    struct rlimit limit;
    getrlimit(resource, &limit);
    if (lacks)
        setrlimit(resource, &(struct rlimit){of_files ? 3 : 1 << 16, limit.rlim_max});
    gather_at(0);
    if (shmem_my_pe() == 0)
        shmem_ctx_long_g(context, &word, 1);
    while (!shmemx_job_status())
        sleep_for(1);
    setrlimit(resource, &limit);
    int cause = of_files ? SHMEMX_ERROR_SYSTEM : SHMEMX_ERROR_NO_MEMORY;
    expect_failure(lacks ? cause : SHMEMX_ERROR_PEER_LOST, "ulimit");
    finish();
}

// The errors of the even PEs return. mixed PE: that one aborts.
CASE(mixed)
{
    start();
    shmemx_errors_return(shmem_my_pe() % 2 == 0);
    gather_at((int)case_number(0));
    if (shmem_my_pe() == case_number(0))
        shmemx_job_abort("a reason");
    else
        await_failure(SHMEMX_ERROR_PEER_LOST, "shmemx_job_abort: a reason");
    finish();
}

// global_exit AFTER-A-FAILURE
CASE(global_exit)
{
    start();
    int last = shmem_n_pes() - 1;
    gather_at(last);
    if (case_number(0))
        abort_on(last);
    if (shmem_my_pe() == last)
        shmem_global_exit(7);
    for (;;)
        pause();
}
