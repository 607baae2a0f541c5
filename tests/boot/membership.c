// Checks, through the public calls, programs that start other programs or move to another job. The
// first argument names the case, and `memberships` runs them.
#include <sched.h>
#include <shmemx.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/cases.h"
#include "support/check.h"

static char *program;

// Starts the library, and shows that the job has this many PEs which reach each other.
static void start_job_of(int n_pes)
{
    shmem_init();
    CHECK_EQUAL(shmem_n_pes(), n_pes);
    int *count = shmem_calloc(1, sizeof(*count));
    for (int pe = 0; pe < n_pes; pe++)
        shmem_int_atomic_inc(count, pe);
    shmem_barrier_all();
    CHECK_EQUAL(*count, n_pes);
}

CASE(size)
{
    start_job_of((int)case_number(0));
    shmem_finalize();
}

static void await_success(pid_t child)
{
    int status;
    CHECK_EQUAL(waitpid(child, &status, 0), child);
    CHECK_EQUAL(status, 0);
}

static void start_children(void)
{
    char *alone[] = {program, "size", "1", NULL};
    pid_t child = fork();
    if (child == 0)
        _exit(execv(alone[0], alone));
    await_success(child);
    CHECK_EQUAL(posix_spawn(&child, alone[0], NULL, NULL, alone, environ), 0);
    await_success(child);
    // NOLINTNEXTLINE(cert-env33-c): it is what programs do.
    CHECK_EQUAL(system(case_argument(1)), 0);
}

static size_t environment_bytes(void)
{
    size_t bytes = 0;
    for (char **entry = environ; *entry; entry++)
        bytes += strncmp(*entry, "FERRY_", 6) == 0 || strncmp(*entry, "PMIX_RANK", 9) == 0
                     ? strlen(*entry)
                     : 0;
    return bytes;
}

// parent N COMMAND: each PE starts programs in every way, during the job and between two starts.
CASE(parent)
{
    size_t before = environment_bytes();
    start_job_of((int)case_number(0));
    CHECK_EQUAL(environment_bytes(), before);
    start_children();
    shmem_finalize();
    start_children();
    run_case_size();
}

static void name_job(const char *id, int pe, int n_pes)
{
    char text[16];
    setenv("FERRY_UNIQUE_ID", id, 1);
    snprintf(text, sizeof(text), "%d", pe);
    setenv("FERRY_RANK", text, 1);
    snprintf(text, sizeof(text), "%d", n_pes);
    setenv("FERRY_SIZE", text, 1);
}

// regroup ID ID: three PEs go on as a job of two, in reverse, and one of one. Then all join the
// first job again: that of their launcher, or of the second ID.
CASE(regroup)
{
    bool has_launcher = !getenv("FERRY_UNIQUE_ID");
    start_job_of(3);
    int first = shmem_my_pe();
    shmem_finalize();

    int pe = first ? 2 - first : 0, n_pes = first ? 2 : 1;
    name_job(case_argument(0), pe, n_pes);
    start_job_of(n_pes);
    CHECK_EQUAL(shmem_my_pe(), pe);
    shmem_finalize();

    if (has_launcher)
        unsetenv("FERRY_UNIQUE_ID");
    else
        name_job(case_argument(1), first, 3);
    start_job_of(3);
    CHECK_EQUAL(shmem_my_pe(), first);
    shmem_finalize();
}

// An environment that names no job leaves the next start in the last one.
CASE(forget)
{
    run_case_size();
    clearenv();
    setenv("FERRY_TCP_INTERFACE", "lo", 1);
    run_case_size();
}

CASE(rename_while_running)
{
    start_job_of(2);
    shmem_init();
    name_job(case_argument(0), 0, 1);
    shmem_init();
    CHECK(!"the start is refused");
}

CASE(rename_after_running_alone)
{
    run_case_size();
    setenv("WORLD_SIZE", "2", 1);
    shmem_init();
    CHECK(!"the start is refused");
}

static int interrupt_at_once(void *unused)
{
    (void)unused;
    return 1;
}

// Of two PEs, one gives up on a start before the other has begun. Then their job fails. They start
// again each time.
CASE(recover)
{
    shmemx_errors_return(1);
    if (mkdir("first", 0700) == 0) {
        shmemx_set_interrupt(interrupt_at_once, NULL);
        CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL), SHMEMX_ERROR_INTERRUPTED);
        shmemx_set_interrupt(NULL, NULL);
        CHECK_EQUAL(mkdir("gave_up", 0700), 0);
    }
    while (access("gave_up", F_OK) != 0)
        sched_yield();
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, NULL), 0);
    shmem_barrier_all();
    shmemx_job_abort("a test");
    shmem_finalize();
    shmemx_errors_return(0);
    start_job_of(2);
    shmem_finalize();
}

int main(int argc, char **argv)
{
    cases_choose_with_arguments(argc, argv);
    program = argv[0];
    cases_run(NULL);
    return 0;
}
