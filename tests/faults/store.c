// Runs one job after another in the same processes: see store.h.
#include "faults/store.h"

#include <fnmatch.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <shmemx.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "faults/forked_job.h"
#include "support/descriptors.h"

// Ends a process whose peers have failed a check.
#define LONGEST_CASE_SECONDS 100

#if defined(SANITIZED) || !__GLIBC_PREREQ(2, 34) // which brought the tunable for stacks
#define COUNTS_BYTES 0
#else
#define COUNTS_BYTES 1
#endif

static struct {
    pthread_barrier_t barrier;
    shmemx_unique_id_t id;
    _Atomic int word;
} * store;

_Atomic int *store_word;

__attribute__((constructor)) static void open_store(void)
{
    store = mmap(NULL, sizeof(*store), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(store != MAP_FAILED);
    store_word = &store->word;
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    CHECK_EQUAL(pthread_barrier_init(&store->barrier, &attributes, STORE_PROCESSES), 0);
}

void store_begin(void)
{
    alarm(LONGEST_CASE_SECONDS);
    shmemx_errors_return(1);
    unsetenv("FERRY_UNIQUE_ID");
    unsetenv("FERRY_RANK");
    unsetenv("FERRY_SIZE");
    setenv("RANK", (char[]){(char)('0' + forked_pe), 0}, 1);
    setenv("WORLD_SIZE", "3", 1);
    setenv("MASTER_ADDR", "127.0.0.1", 1);
    setenv("TORCHELASTIC_RUN_ID", "none", 1);
    setenv("FERRY_TCP_INTERFACE", "lo", 0); // keeps PE 0's listener off the machine's network
}

void store_barrier(void)
{
    pthread_barrier_wait(&store->barrier);
}

void store_choose_job(int pe, int n_pes)
{
    store_barrier();
    if (pe == 0)
        CHECK_EQUAL(shmemx_get_unique_id(&store->id), 0);
    store_barrier();
    if (pe >= 0)
        CHECK_EQUAL(shmemx_set_unique_id(&store->id, pe, n_pes), 0);
}

void store_run_job(int pe, int n_pes)
{
    static long counted;
    counted = 0;
    store_choose_job(pe, n_pes);
    if (pe < 0)
        return;
    shmem_init();
    CHECK_ERROR(0, "");
    CHECK(shmem_my_pe() == pe && shmem_n_pes() == n_pes);
    long *block = shmem_malloc(sizeof(*block));
    for (int other = 0; other < n_pes; other++)
        shmem_long_atomic_inc(&counted, other);
    shmem_long_p(block, pe, (pe + 1) % n_pes);
    shmem_barrier_all();
    CHECK_ERROR(0, "");
    CHECK(counted == n_pes && *block == (pe + n_pes - 1) % n_pes);
    shmem_finalize();
    CHECK_ERROR(0, "");
}

void store_fail_job(int pe, int n_pes)
{
    store_choose_job(pe, n_pes);
    if (pe >= 0)
        shmem_init();
    store_barrier();
    if (pe < 0)
        return;
    shmemx_job_abort("a test");
    shmem_finalize();
    CHECK_ERROR(0, "");
}

void check_error(int code, const char *pattern, const char *file, int line)
{
    char anywhere[512];
    snprintf(anywhere, sizeof(anywhere), "*%s*", pattern);
    int got = shmemx_error();
    if (got == code && fnmatch(anywhere, shmemx_error_message(), FNM_EXTMATCH) == 0)
        return;
    fprintf(stderr, "%s:%d: process %d wanted error %d and \"%s\", but got %d and \"%s\"\n", file,
            line, forked_pe, code, pattern, got, shmemx_error_message());
    _Exit(EXIT_FAILURE);
}

#if COUNTS_BYTES
// The C library's own heap and the stack never shrink.
static size_t count_mapped(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    CHECK(maps);
    size_t bytes = 0;
    for (char line[1024]; fgets(line, sizeof(line), maps);) {
        char *rest;
        size_t start = strtoul(line, &rest, 16);
        if (!strstr(line, "[heap]") && !strstr(line, "[stack]"))
            bytes += strtoul(rest + 1, NULL, 16) - start;
    }
    fclose(maps);
    return bytes;
}
#endif

// The GLIBC_TUNABLES of these tests turn off the caches of stacks and of blocks.
struct holdings holdings_now(void)
{
    struct holdings now = {.descriptors = count_descriptors(), .threads = count_threads()};
#if COUNTS_BYTES
    now.allocated = mallinfo2().uordblks;
    now.mapped = count_mapped();
#endif
    return now;
}

struct holdings holdings_since(struct holdings before)
{
    // The kernel lists a thread for a moment after it has been joined.
    while (count_threads() > before.threads)
        sched_yield();
    return holdings_now();
}

void check_holdings(struct holdings wanted)
{
    struct holdings now = holdings_since(wanted);
    CHECK_EQUAL(now.descriptors, wanted.descriptors);
    CHECK_EQUAL(now.mapped, wanted.mapped);
    CHECK_EQUAL(now.allocated, wanted.allocated);
}
