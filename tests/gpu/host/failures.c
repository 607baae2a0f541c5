// Checks start-up, with each of its driver calls failing in turn on the last PE.
#include <string.h>

#include "harness.h"
#include "support/descriptors.h"

static void check_heap_works(void)
{
    uint64_t *words = shmemg_calloc(2, sizeof(*words));
    CHECK(words);
    shmem_uint64_p(words, (uint64_t)me + 1, right);
    shmem_uint64_atomic_inc(words + 1, 0);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_uint64_g(words, me), left + 1);
    CHECK_EQUAL(shmem_uint64_atomic_fetch(words + 1, 0), n_pes);
}

static int count_mapped(void)
{
    char *const *peers =
        view((const void *)kernel_state()->heap.mapped, (size_t)n_pes * sizeof(char *));
    int count = 0;
    for (int pe = 0; pe < n_pes; pe++)
        count += peers[pe] != NULL;
    return count;
}

bool on_any_pe(bool mine)
{
    static int source;
    static int any;
    source = mine;
    shmem_barrier_all();
    shmem_int_max_reduce(SHMEM_TEAM_WORLD, &any, &source, 1);
    return any;
}

// Something that Ferry says whatever SHMEM_DEBUG is, and that names a cause.
static bool has_notice(const char *messages)
{
    return strstr(messages, "falls back") || strstr(messages, "without the GPU") ||
           strstr(messages, "cannot map") || strstr(messages, "cannot use Ferry");
}

// Returns whether start-up got as far as the call. An nth of 0 fails none.
static bool start_with_failure(int nth, bool *had_gpu)
{
    static int usual_mappings;
    char announcement[64];
    snprintf(announcement, sizeof(announcement), ": mode %s (", expected_mode());

    start(false);
    standin_fail(NULL, me == n_pes - 1 ? nth : 0);
    capture_messages();
    *had_gpu = start(true);
    const char *messages = captured_messages();
    const char *hit = standin_failed();
    standin_fail(NULL, 0);

    bool whole = *had_gpu && kernel_state() && strstr(messages, announcement);
    if (nth == 0 && whole)
        usual_mappings = count_mapped();
    bool degraded = on_any_pe(!whole || count_mapped() < usual_mappings);
    if (degraded && !on_any_pe(has_notice(messages))) {
        fprintf(stderr, "no notice after call %d (%s) failed:\n%s", nth, hit ? hit : "?", messages);
        CHECK(false);
    }
    if (*had_gpu)
        check_heap_works();
    bool reached = on_any_pe(hit != NULL);
    CHECK(reached || !degraded);
    shmem_finalize();
    shmem_finalize();
    if (standin_live_objects() != 0)
        fprintf(stderr, "a leak after call %d (%s) failed\n", nth, hit ? hit : "?");
    CHECK_EQUAL(standin_live_objects(), 0);
    return reached;
}

CASE_WITH(CASE_STARTS_ITSELF, failures)
{
    bool had_gpu;
    setenv("SHMEM_DEBUG", "1", 1);
    start_with_failure(0, &had_gpu);
    int descriptors = count_descriptors();
    int calls = 0;
    int refusals = 0;
    while (start_with_failure(calls + 1, &had_gpu)) {
        calls++;
        refusals += !had_gpu;
    }
    CHECK_EQUAL(count_descriptors(), descriptors);
    CHECK(refusals > 0 && refusals < calls);
    if (me == 0)
        printf("of %d failed calls, %d ended without the GPU\n", calls, refusals);
}

// The program's own flags stay.
CASE_WITH(CASE_STARTS_ITSELF, synchronous_copies)
{
    const unsigned blocking_sync = 0x04, sync_memops = 0x80;
    standin_set_device(0);
    standin_set_context_flags(blocking_sync);
    CHECK(start(true));
    CHECK_EQUAL(standin_context_flags(), blocking_sync | sync_memops);
    shmem_finalize();
}

// The heap starts at its first block, on the GPU that is current by then, which stays current.
CASE_WITH(CASE_STARTS_ITSELF, current)
{
    start(false);
    standin_set_device(2);
    CHECK(!kernel_state());
    void *block = shmemg_malloc(8);
    CHECK(block && standin_device() == 2);
    shmemx_buffer_t handle;
    void *own = standin_allocate(8);
    standin_set_device(1);
    void *foreign = standin_allocate(8);
    CHECK_EQUAL(shmemx_buffer_register(foreign, 8, &handle), -1);
    CHECK_EQUAL(shmemx_buffer_register(own, 8, &handle), 0);
    check_heap_works();
    CHECK_EQUAL(standin_device(), 1);
    shmem_finalize(); // with the buffer still registered
    standin_release(own);
    standin_release(foreign);
}
