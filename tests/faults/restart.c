// Checks start-up, allocation and the end where errors return. Each error is followed by a job that
// works, in the same processes.
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "boot/tree.h"
#include "faults/harness.h"
#include "faults/store.h"

#define ME forked_pe
#define ALL STORE_PROCESSES
#define BRIEF 0.05 // seconds
#define ANY_LOSS SHMEMX_ERROR_PEER_LOST, ""

// What this process does before one of wire-up's exchanges, which are counted from 1.
static int exchanges_left;
static void (*before_exchange)(void);
static bool spoils_version;

void __real_tree_exchange(enum exchange kind, const void *mine, size_t size, void *all);

void __wrap_tree_exchange(enum exchange kind, const void *mine, size_t size, void *all)
{
    if (--exchanges_left == 0)
        before_exchange();
    __real_tree_exchange(kind, mine, size, all);
    // The first thing that the PEs tell each other is their version.
    if (spoils_version && size)
        ((char *)all)[size] = 'X';
    spoils_version &= !size;
}

// The library may print nothing where errors return.
#define RESTART_CASE_WITH(name, environment)                                                       \
    static void name(void);                                                                        \
    JOB_CASE(name, ALL, environment, 0, "")                                                        \
    {                                                                                              \
        store_begin();                                                                             \
        name();                                                                                    \
        store_barrier();                                                                           \
        CHECK_EQUAL(lseek(STDERR_FILENO, 0, SEEK_END), 0);                                         \
    }                                                                                              \
    static void name(void)
#define RESTART_CASE(name) RESTART_CASE_WITH(name, "")

static bool is_initialized(void)
{
    int initialized;
    shmem_query_initialized(&initialized);
    return initialized;
}

static void expect_no_start(int code, const char *pattern)
{
    int result = shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL);
    CHECK_ERROR(code, pattern);
    CHECK(result == code && !is_initialized() && shmemx_job_status() == 0);
}

static void start_job(void)
{
    store_choose_job(ME, ALL);
    shmem_init();
    CHECK_ERROR(0, "");
    store_barrier();
}

static void await_failure(void)
{
    while (!shmemx_job_status())
        sched_yield();
}

static void finalize_failed_job(void)
{
    await_failure();
    shmemx_error();
    CHECK(is_initialized() && shmem_my_pe() == ME && shmem_n_pes() == ALL);
    shmem_finalize();
    CHECK_ERROR(0, "");
    CHECK(!is_initialized() && shmemx_job_status() == 0);
}

static int interrupt_at_once(void *unused)
{
    (void)unused;
    return 1;
}

RESTART_CASE(sizes_and_numbers_change)
{
    store_run_job(ME, ALL);
    store_run_job(1 - ME, 2);
    store_run_job(ME == 2 ? 0 : -1, 1);
    store_run_job(2 - ME, ALL);
}

// The torchrun that srun or mpirun has started hands its one rank of PMIx to all of its workers.
RESTART_CASE_WITH(inside_srun, "PMIX_NAMESPACE=slurm.pmix.7.0 PMIX_RANK=0 SLURM_JOB_ID=7 "
                               "SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2")
{
    sizes_and_numbers_change();
}

RESTART_CASE_WITH(inside_mpirun, "PMIX_NAMESPACE=test PMIX_RANK=0 OMPI_COMM_WORLD_RANK=0 "
                                 "OMPI_COMM_WORLD_SIZE=2")
{
    sizes_and_numbers_change();
}

RESTART_CASE(bad_setting)
{
    for (int victim = 0; victim < ALL; victim++) {
        store_choose_job(ME, ALL);
        if (ME == victim) {
            setenv("FERRY_PROXIES", "many", 1);
            expect_no_start(SHMEMX_ERROR_INVALID, "shmem_init_thread: FERRY_PROXIES is \"many\"");
            CHECK_EQUAL(shmemx_get_unique_id(&(shmemx_unique_id_t){0}), SHMEMX_ERROR_INVALID);
            CHECK_ERROR(SHMEMX_ERROR_INVALID, "shmemx_get_unique_id: FERRY_PROXIES");
            unsetenv("FERRY_PROXIES");
        } else {
            expect_no_start(ANY_LOSS);
        }
    }
    store_run_job(ME, ALL);
}

RESTART_CASE(bad_id)
{
    expect_no_start(SHMEMX_ERROR_INVALID, "WORLD_SIZE is 3, but FERRY_UNIQUE_ID is not set");
    setenv("FERRY_UNIQUE_ID", "short", 1);
    expect_no_start(SHMEMX_ERROR_INVALID, "FERRY_UNIQUE_ID is not valid");
    unsetenv("FERRY_UNIQUE_ID");
    CHECK_EQUAL(shmemx_set_unique_id(&(shmemx_unique_id_t){"short"}, 0, 2), SHMEMX_ERROR_INVALID);
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "shmemx_set_unique_id: the ID is not valid");
    shmemx_unique_id_t foreign = {"0123456789abcdef"};
    CHECK_EQUAL(shmemx_set_unique_id(&foreign, 2, 2), SHMEMX_ERROR_INVALID);
    CHECK_EQUAL(shmemx_set_unique_id(&foreign, 0, 2), 0);
    expect_no_start(SHMEMX_ERROR_INVALID, "a unique ID serves one job");
    store_run_job(ME, ALL);
}

RESTART_CASE(pes_differ)
{
    store_choose_job(ME, ALL);
    setenv("FERRY_PROXIES", ME == 2 ? "2" : "1", 1);
    expect_no_start(ME ? SHMEMX_ERROR_PEER_LOST : SHMEMX_ERROR_INVALID, "FERRY_PROXIES differs");
    unsetenv("FERRY_PROXIES");

    store_choose_job(ME, ALL);
    spoils_version = true;
    expect_no_start(ME ? SHMEMX_ERROR_PEER_LOST : SHMEMX_ERROR_INVALID, "PE 1 runs Ferry X");
    spoils_version = false;

    store_choose_job(ME < 2 ? ME : -1, 2 + ME);
    if (ME < 2)
        expect_no_start(SHMEMX_ERROR_INVALID, "PE 1 was told that the job has 3 PEs");
    store_run_job(ME, ALL);
}

RESTART_CASE(no_transport)
{
    store_choose_job(ME, ALL);
    setenv("FERRY_TRANSPORT", "verbs", 1);
    setenv("FERRY_RDMA_DEVICES", "absent", 1);
    expect_no_start(ME ? SHMEMX_ERROR_PEER_LOST : SHMEMX_ERROR_SYSTEM,
                    "the verbs transport cannot start");
    unsetenv("FERRY_TRANSPORT");
    store_run_job(ME, ALL);
}

// An ID of the environment serves again.
JOB_CASE(environment_serves_again, ALL, "", 0, "")
{
    alarm(100);
    shmemx_errors_return(1);
    for (int round = 0; round < 3; round++) {
        CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL), 0);
        store_barrier();
        if (ME == round)
            shmemx_job_abort("a test");
        finalize_failed_job();
        store_barrier();
    }
}

// Returns whether all could start while `victim` had only so many descriptors to spare.
static bool starts_with_spare(int victim, int spare)
{
    int taken[128];
    int count = 0;
    store_choose_job(ME, ALL);
    while (ME == victim && (taken[count] = dup(STDERR_FILENO)) >= 0)
        count++;
    for (; count && spare; spare--)
        close(taken[--count]);
    int error = shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL);
    while (count)
        close(taken[--count]);
    if (error)
        CHECK_ERROR(ME == victim ? SHMEMX_ERROR_SYSTEM : SHMEMX_ERROR_PEER_LOST,
                    ME == victim ? "`ulimit -n`" : "");
    *store_word += error != 0;
    store_barrier();
    bool all_started = *store_word == 0;
    if (!error && !all_started)
        finalize_failed_job();
    else if (!error)
        shmem_finalize();
    store_barrier();
    *store_word = 0;
    return all_started;
}

RESTART_CASE(too_few_descriptors)
{
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}), 0);
    for (int victim = 0; victim < 2; victim++) {
        int spare = 1;
        while (!starts_with_spare(victim, spare))
            spare++;
        CHECK(spare > 5);
    }
    store_run_job(ME, ALL);
}

// Process `absent` never comes, `impatient` gives up, and the third has to hear of that.
static void start_without(int absent, int impatient, int code, const char *pattern)
{
    store_choose_job(ME, ALL);
    if (ME == impatient) {
        if (code == SHMEMX_ERROR_TIMEOUT)
            shmemx_set_timeout(BRIEF);
        else
            shmemx_set_interrupt(interrupt_at_once, NULL);
        expect_no_start(code, pattern);
        shmemx_set_timeout(0);
        shmemx_set_interrupt(NULL, NULL);
    }
    // PE 0 comes late, and finds that a PE has been and gone.
    if (absent == 0)
        store_barrier();
    if (ME != impatient && (ME != absent || absent == 0))
        expect_no_start(ANY_LOSS);
    store_run_job(ME, ALL);
}

RESTART_CASE(pe_never_comes)
{
    start_without(2, 0, SHMEMX_ERROR_TIMEOUT, "waited 0.05 s for PE*2 to connect");
    start_without(2, 0, SHMEMX_ERROR_INTERRUPTED, "interrupted while waiting for PE*2 to connect");
    start_without(2, 1, SHMEMX_ERROR_TIMEOUT, "waited 0.05 s for");
    start_without(2, 1, SHMEMX_ERROR_INTERRUPTED, "interrupted while waiting for");
    start_without(0, 1, SHMEMX_ERROR_TIMEOUT, "waited 0.05 s for PE 0");
    start_without(0, 1, SHMEMX_ERROR_INTERRUPTED, "interrupted while waiting for PE 0");
}

static void die(void)
{
    raise(SIGKILL);
}

// Process 2 leaves its part to a child, and returns how that has ended.
static int as_child(void (*part)(void))
{
    pid_t child = fork();
    if (child == 0) {
        part();
        exit(0);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    return status;
}

// Whichever call meets the death reports it, and leaves nothing running.
static void start_and_finalize(void)
{
    if (shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL) == 0)
        shmem_finalize();
    int error = shmemx_error();
    CHECK((!error || error == SHMEMX_ERROR_PEER_LOST) && !is_initialized());
}

// Process 2 dies before each exchange of start-up and of the end in turn.
RESTART_CASE(pe_dies_at_each_exchange)
{
    before_exchange = die;
    for (int exchange = 1;; exchange++) {
        store_choose_job(ME, ALL);
        exchanges_left = ME == 2 ? exchange : 0;
        if (ME == 2)
            *store_word = as_child(start_and_finalize) == 0;
        else
            start_and_finalize();
        store_barrier();
        bool has_survived = *store_word;
        store_barrier();
        *store_word = 0;
        if (has_survived) {
            CHECK(exchange > 10);
            break;
        }
    }
    store_run_job(ME < 2 ? ME : -1, 2);
}

RESTART_CASE(forked_child_cannot_start)
{
    start_job();
    for (int has_failed = 0; has_failed < 2; has_failed++) {
        pid_t child = fork();
        if (child == 0) {
            expect_no_start(SHMEMX_ERROR_INVALID, "forked from a PE");
            shmem_finalize();
            CHECK_ERROR(0, "");
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        CHECK_EQUAL(shmemx_job_status() != 0, has_failed);
        store_barrier();
        shmemx_job_abort("a test");
    }
    finalize_failed_job();
    store_run_job(ME, ALL);
}

RESTART_CASE(finalize_gives_up)
{
    for (int round = 0; round < 2; round++) {
        start_job();
        if (ME == 0) {
            shmemx_set_timeout(round ? BRIEF : 0);
            shmemx_set_interrupt(round ? NULL : interrupt_at_once, NULL);
            shmem_finalize();
            CHECK_ERROR(round ? SHMEMX_ERROR_TIMEOUT : SHMEMX_ERROR_INTERRUPTED, "shmem_finalize");
            CHECK(!is_initialized());
            shmemx_set_timeout(0);
            shmemx_set_interrupt(NULL, NULL);
        }
        store_barrier();
        if (ME != 0)
            finalize_failed_job();
    }
    store_run_job(ME, ALL);
}

RESTART_CASE(starts_are_counted_after_a_failure)
{
    start_job();
    shmem_init();
    store_barrier();
    shmemx_job_abort("a test");
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL) != 0);
    shmemx_error();
    shmem_finalize();
    CHECK_ERROR(0, "");
    finalize_failed_job();
    shmem_finalize();
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "called after shmem_finalize");
}

static void start_and_abort(void)
{
    shmem_init();
    store_barrier();
    shmemx_job_abort("a test");
}

static void note_waiting(void)
{
    *store_word = 1;
}

static void start_and_leave(void)
{
    shmem_init();
    store_barrier();
    before_exchange = note_waiting;
    exchanges_left = 1;
}

// The others stay in the job until the child has gone.
static void exit_without_finalize(void (*part)(void))
{
    store_choose_job(ME, ALL);
    if (ME == 2) {
        CHECK_EQUAL(as_child(part), 0);
        store_barrier();
        return;
    }
    shmem_init();
    store_barrier();
    while (part == start_and_leave && ME == 0 && !*store_word)
        sched_yield();
    if (part == start_and_leave && ME == 0)
        shmemx_job_abort("a test");
    store_barrier();
    *store_word = 0;
    finalize_failed_job();
}

RESTART_CASE(exit_waits_for_no_failed_job)
{
    exit_without_finalize(start_and_abort);
    exit_without_finalize(start_and_leave);
}

RESTART_CASE_WITH(allocation_is_refused, "SHMEM_SYMMETRIC_SIZE=1M")
{
    CHECK(!shmem_malloc(8));
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "called before shmem_init");
    start_job();
    char *block = shmem_malloc(8);
    *block = 7;
    CHECK(!shmem_align(3, 8));
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "the alignment 3 is not a power of two");
    shmem_free(block + 1);
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "is not a block of the host heap");
    CHECK(!shmem_realloc(&block, 8));
    CHECK_ERROR(SHMEMX_ERROR_INVALID, "is not a block of the host heap");
    CHECK(!shmem_malloc(2 << 20));
    CHECK_ERROR(SHMEMX_ERROR_NO_MEMORY, "shmem_malloc: the host heap has no room for 2097152");
    CHECK(!shmem_realloc(block, 2 << 20));
    CHECK_ERROR(SHMEMX_ERROR_NO_MEMORY, "raise SHMEM_SYMMETRIC_SIZE");
    CHECK_EQUAL(*block, 7);
    shmem_free(block);
    shmem_finalize();
    CHECK_ERROR(0, "");
}

RESTART_CASE(allocations_disagree)
{
    start_job();
    char *block = shmem_malloc(8);
    store_barrier();
    shmem_malloc(ME ? 16 : 32);
    await_failure();
    CHECK(strstr(shmemx_error_message(), "every PE must make the same collective calls"));
    CHECK(!shmem_malloc(8) && shmemx_error() != 0);
    shmem_free(block);
    CHECK_ERROR(0, "");
    finalize_failed_job();
    store_run_job(ME, ALL);
}

static void abort_job(void)
{
    shmemx_job_abort("a test");
}

RESTART_CASE(job_fails_as_the_heap_grows)
{
    before_exchange = abort_job;
    for (int exchange = 1; exchange <= 3; exchange++) {
        start_job();
        exchanges_left = ME == 1 ? exchange : 0;
        CHECK(!shmem_malloc(8));
        CHECK_ERROR(ME == 1 ? SHMEMX_ERROR_ABORTED : SHMEMX_ERROR_PEER_LOST, "a test");
        finalize_failed_job();
    }
}

// Leaves a block, a team, a context, links and a receive for finalize to free.
static void use_and_fail(int round)
{
    static long word;
    start_job();
    shmem_team_t team;
    shmem_ctx_t context;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, ALL, NULL, 0, &team), 0);
    CHECK_EQUAL(shmem_team_create_ctx(team, 0, &context), 0);
    long *block = shmem_calloc(1, sizeof(*block));
    shmem_ctx_long_atomic_fetch_inc(context, &word, (ME + 1) % ALL);
    shmemx_msg_recv_nb(block, sizeof(*block), 0, (ME + 1) % ALL);
    CHECK_ERROR(0, "");
    store_barrier();
    shmem_long_put_nbi(&word, block, 1, (ME + 1) % ALL);
    if (ME == round % ALL)
        abort_job();
    else
        shmem_barrier_all();
    finalize_failed_job();
}

RESTART_CASE(rounds_leak_nothing)
{
    struct holdings before = holdings_now();
    for (int round = 0; round < 12; round++) {
        use_and_fail(round);
        // The first round also sets up what lasts as long as the process.
        if (round == 0)
            before = holdings_since(before);
        check_holdings(before);
    }
}

RESTART_CASE_WITH(rounds_leak_nothing_on_tcp, OVER_TCP)
{
    rounds_leak_nothing();
}
