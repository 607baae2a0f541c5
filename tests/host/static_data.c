// The program's own variables as symmetric objects. Built once for each way of linking.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/case.h"

#define HUGE_BYTES ((size_t)512 << 20)
#define LARGE_COUNT 20000 // enough for the medium code model's separate segments

long initialised = 11;
static long zeroed, written_early;
static long large_initialised[LARGE_COUNT] = {[LARGE_COUNT - 1] = 12};
static char huge[HUGE_BYTES];
static const long constants[] = {21, 22, 23};
static const long large_constants[LARGE_COUNT] = {[LARGE_COUNT - 1] = 24};
// A pointer puts this among what the loader protects after relocation.
static const struct {
    const long *pointer;
    long number;
} relocated = {&initialised, 25};

int __asan_address_is_poisoned(const void *address) // NOLINT(bugprone-reserved-identifier)
    __attribute__((weak));

__attribute__((constructor)) static void write_early(void)
{
    written_early = 13;
    huge[HUGE_BYTES / 2] = 14;
}

static void check_symmetric(void)
{
    CHECK_EQUAL(shmem_long_g(&initialised, right), 11);
    CHECK_EQUAL(shmem_long_g(&large_initialised[LARGE_COUNT - 1], right), 12);
    CHECK_EQUAL(shmem_long_g(&written_early, right), 13);
    CHECK_EQUAL(shmem_char_g(&huge[HUGE_BYTES / 2], right), 14);
    shmem_char_p(&huge[HUGE_BYTES - 1], (char)(me + 1), right);
    shmem_long_p(&large_initialised[0], me, right);
    for (int i = 0; i < 1000; i++)
        shmem_long_atomic_inc(&zeroed, 0);
    shmem_barrier_all();
    CHECK(huge[HUGE_BYTES - 1] == left + 1 && large_initialised[0] == left);
    CHECK_EQUAL(shmem_long_g(&zeroed, 0), 1000 * n_pes);
}

CASE(static_is_symmetric)
{
    check_symmetric();
}

CASE(static_is_mapped)
{
    static int number;
    number = me;
    shmem_barrier_all();
    for (int rank = 0; rank < shmem_team_n_pes(SHMEM_TEAM_SHARED); rank++) {
        int *there = shmem_team_ptr(SHMEM_TEAM_SHARED, &number, rank);
        CHECK(there);
        CHECK_EQUAL(*there, shmem_team_translate_pe(SHMEM_TEAM_SHARED, rank, SHMEM_TEAM_WORLD));
    }
}

CASE(static_constants)
{
    long got[2];
    CHECK_EQUAL(shmem_long_g(&constants[1], right), 22);
    CHECK_EQUAL(shmem_long_g(&large_constants[LARGE_COUNT - 1], right), 24);
    CHECK_EQUAL(shmem_long_g(&relocated.number, right), 25);
    CHECK_EQUAL(shmem_long_atomic_fetch(&constants[2], right), 23);
    shmem_long_get(got, constants, 2, right);
    CHECK(got[0] == 21 && got[1] == 22);
    shmem_long_iget(got, constants, 1, 2, 2, right);
    CHECK(got[0] == 21 && got[1] == 23);
    shmem_long_atomic_fetch_nbi(got, &constants[1], right);
    shmem_quiet();
    CHECK(got[0] == 22 && shmem_addr_accessible(constants, right));
    CHECK(shmem_ptr(constants, me) == constants);
}

static bool is_writable(const void *address)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    char line[4400], *rest;
    bool writable = false;
    while (fgets(line, sizeof(line), maps)) {
        uintptr_t start = strtoul(line, &rest, 16), end = strtoul(rest + 1, &rest, 16);
        if (start <= (uintptr_t)address && (uintptr_t)address < end)
            writable = rest[2] == 'w';
    }
    fclose(maps);
    return writable;
}

CASE(static_keeps_protections)
{
    CHECK(is_writable(&initialised) && !is_writable(constants) && !is_writable(&relocated));
    if (__asan_address_is_poisoned)
        CHECK(__asan_address_is_poisoned(&initialised + 1));
}

static size_t resident_bytes_of_huge(void)
{
    size_t page = (size_t)getpagesize(), pages = HUGE_BYTES / page - 1, resident = 0;
    unsigned char *in_memory = malloc(pages);
    CHECK_EQUAL(mincore(huge + (page - (uintptr_t)huge % page), pages * page, in_memory), 0);
    for (size_t i = 0; i < pages; i++)
        resident += (in_memory[i] & 1) * page;
    free(in_memory);
    return resident;
}

CASE(static_costs_nothing_untouched)
{
    CHECK(resident_bytes_of_huge() < HUGE_BYTES / 32);
}

static long forked, set_by_handlers;

static void before_fork(void)
{
    set_by_handlers += 1;
}

static void in_child(void)
{
    set_by_handlers += 10;
}

// These are older than shmem_init, so only the order of constructors puts the library's first.
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, NULL, in_child);
}

CASE(static_after_fork)
{
    int parent_wrote[2];
    char byte = 0;
    CHECK_EQUAL(pipe(parent_wrote), 0);
    forked = 1;
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQUAL(read(parent_wrote[0], &byte, 1), 1);
        CHECK(forked == 1 && set_by_handlers == 11 && huge[HUGE_BYTES / 2] == 14);
        forked = 3;
        _exit(0);
    }
    forked = 2;
    CHECK_EQUAL(write(parent_wrote[1], &byte, 1), 1);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(forked == 2 && set_by_handlers == 1 && resident_bytes_of_huge() < HUGE_BYTES / 32);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_g(&forked, right), 2);
}

static _Atomic long beats;
static _Atomic bool stop_beating;

static void *beat(void *unused)
{
    for (long count = 0; !stop_beating; count++)
        CHECK_EQUAL(beats++, count);
    return unused;
}

// Moving the data would lose some of the thread's writes. PE 1 has no thread, so the PEs differ.
BARE_CASE(thread_runs_first)
{
    const char *rank = getenv("FERRY_RANK");
    bool has_thread = !rank || strcmp(rank, "1") != 0;
    pthread_t thread;
    if (has_thread) {
        CHECK_EQUAL(pthread_create(&thread, NULL, beat, NULL), 0);
        while (beats == 0)
            continue;
    }
    shmem_init();
    stop_beating = true;
    if (has_thread)
        CHECK_EQUAL(pthread_join(thread, NULL), 0);
    case_find_neighbours();
    check_symmetric();
    CHECK(me == 0 || !shmem_ptr(&zeroed, 0));
    shmem_finalize();
}
