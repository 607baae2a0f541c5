// A PE dies while the others are in some call. The script `scenarios` runs these.
#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "survivor.h"

#define BLOCK_BYTES (256 << 10)
#define LONG_BYTES (8 << 20)

// Static data goes through the engine even within a node.
static char block[BLOCK_BYTES], local[BLOCK_BYTES];
static long word, sum;
static char *heap;
static int victim;

static void barrier(void)
{
    shmem_barrier_all();
}

static void quiet(void)
{
    shmem_putmem_nbi(block, local, 64, victim);
    shmem_putmem_nbi(heap, local, 64, victim);
    shmem_quiet();
}

static void get(void)
{
    char on_stack[4096];
    shmem_getmem(on_stack, block, sizeof(on_stack), victim);
    shmem_getmem(heap + BLOCK_BYTES, heap, BLOCK_BYTES, victim);
}

static void fetch(void)
{
    shmem_long_atomic_fetch_inc(&word, victim);
}

static void full_link(void)
{
    shmem_putmem_nbi(block, local, 16 << 10, victim);
    shmem_putmem_nbi(heap, heap + BLOCK_BYTES, BLOCK_BYTES, victim);
}

static void words(void)
{
    shmem_long_p(&word, 1, victim);
}

static void reduce(void)
{
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &word, 1);
}

static void allocate(void)
{
    shmem_malloc(64 << 20);
}

static void new_link(void)
{
    static shmem_ctx_t context = SHMEM_CTX_INVALID;
    if (context == SHMEM_CTX_INVALID && shmem_ctx_create(0, &context) != 0)
        return;
    shmem_ctx_long_g(context, &word, victim);
}

static void (*point_named(const char *name))(void)
{
    static const struct {
        const char *name;
        void (*call)(void);
    } points[] = {{"barrier", barrier}, {"quiet", quiet},         {"get", get},
                  {"fetch", fetch},     {"full_link", full_link}, {"words", words},
                  {"reduce", reduce},   {"allocate", allocate},   {"new_link", new_link}};
    size_t i = 0;
    while (strcmp(points[i].name, name) != 0)
        CHECK(++i < sizeof(points) / sizeof(points[0]));
    return points[i].call;
}

static void die_soon(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    CHECK_EQUAL(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 40000000}, NULL);
}

// It stops first, so that the others are likely to be waiting for it. Either order has to work.
static void stop_and_die(void)
{
    die_soon();
    for (;;)
        raise(SIGSTOP);
}

static void survive(void (*call)(void), const char *fate)
{
    char cause[32];
    snprintf(cause, sizeof(cause), "PE %d%s", victim, fate);
    int error;
    do
        call();
    while (!(error = shmemx_error()));
    CHECK_EQUAL(error, SHMEMX_ERROR_PEER_LOST);
    CHECK(strncmp(shmemx_error_message(), "shmem_", 6) == 0);
    expect_failure(SHMEMX_ERROR_PEER_LOST, cause);
    shmem_free(heap);
    finish();
}

static void start_with_victim(size_t block_bytes)
{
    victim = (int)case_number(0);
    start();
    heap = shmem_malloc(2 * block_bytes);
    CHECK(heap);
}

// death VICTIM POINT
CASE(death)
{
    start_with_victim(BLOCK_BYTES);
    gather_at(victim);
    if (shmem_my_pe() == victim)
        stop_and_die();
    survive(point_named(case_argument(1)), " has died");
}

static void long_transfer(void)
{
    int next = (shmem_my_pe() + 1) % shmem_n_pes();
    if (strcmp(case_argument(1), "get") == 0)
        shmem_getmem(heap + LONG_BYTES, heap, LONG_BYTES, next);
    else
        shmem_putmem(heap + LONG_BYTES, heap, LONG_BYTES, next);
}

// death_in_transfer VICTIM get|put: the connections close in the middle of a payload.
CASE(death_in_transfer)
{
    start_with_victim(LONG_BYTES);
    long_transfer();
    gather_at(victim);
    if (shmem_my_pe() == victim)
        for (die_soon();;)
            long_transfer();
    // A process with a NIC may close its link long before the socket that tells of its death.
    survive(long_transfer, "");
}

// The child lives until the script ends it.
CASE(death_beside_child)
{
    start_with_victim(BLOCK_BYTES);
    gather_at(victim);
    if (shmem_my_pe() != victim) {
        survive(barrier, " has died");
        return;
    }
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    fprintf(stderr, "child %d\n", (int)child);
    raise(SIGKILL);
}

static void run_child(int status)
{
    pid_t child = fork();
    if (child == 0) {
        shmem_barrier_all();
        expect_error(SHMEMX_ERROR_INVALID, "forked");
        shmemx_job_abort("in a child");
        shmem_finalize();
        exit(status);
    }
    int result;
    CHECK_EQUAL(waitpid(child, &result, 0), child);
    CHECK(WIFEXITED(result) && WEXITSTATUS(result) == status);
}

CASE(children_come_and_go)
{
    start_with_victim(BLOCK_BYTES);
    for (int status = 0; status < 4; status += 3) {
        run_child(status);
        quiet();
        fetch();
        barrier();
        CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    }
    CHECK_EQUAL(word, shmem_my_pe() == victim ? 2 * shmem_n_pes() : 0);
    shmem_finalize();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
}
