// Checks wire-up by itself, without the rest of the library. The first argument names the case.
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/awake.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/monitor.h"
#include "support/cases.h"
#include "support/check.h"
#include "support/descriptors.h"

static void start(void)
{
    settings_load("start");
    boot_start("start");
}

static _Noreturn void wait_for_ever(void)
{
    for (;;)
        pause();
}

// `nodes` has one digit for each PE. Real nodes are machines too.
static void check_layout(const char *nodes, bool real)
{
    CHECK_EQUAL(job.n_pes, strlen(nodes));
    int n_nodes = 0;
    int n_local = 0;
    for (int pe = 0; pe < job.n_pes; pe++) {
        CHECK_EQUAL(job.node_of[pe], nodes[pe] - '0');
        CHECK_EQUAL(job.machine_of[pe], real ? nodes[pe] - '0' : 0);
        n_nodes += nodes[pe] - '0' == n_nodes;
        if (nodes[pe] == nodes[job.pe])
            CHECK_EQUAL(job.local_pes[n_local++], pe);
    }
    CHECK_EQUAL(job.n_nodes, n_nodes);
    CHECK_EQUAL(job.n_local, n_local);
    CHECK_EQUAL(job.local_pes[job.local_rank], job.pe);
    CHECK_EQUAL(job.n_machines, real ? n_nodes : 1);
    CHECK_EQUAL(job.machine_pes, real ? n_local : job.n_pes);
    CHECK(job.own_cpus >= 1 && job.own_cpus <= job.machine_cpus);
}

static void check_allgather(size_t size)
{
    unsigned char *mine = must_allocate(size, 1);
    unsigned char *all = must_allocate(size, (size_t)job.n_pes);
    for (size_t i = 0; i < size; i++)
        mine[i] = (unsigned char)((size_t)job.pe * 31 + i % 251);
    boot_allgather(mine, size, all);
    for (size_t i = 0; i < size * (size_t)job.n_pes; i++)
        CHECK_EQUAL(all[i], (unsigned char)(i / size * 31 + i % size % 251));
    free(mine);
    free(all);
}

static void check_secret(void)
{
    static struct key previous;
    struct key *all = boot_gather(&job.secret, sizeof job.secret);
    CHECK(key_equal(all[0], job.secret) && !key_equal(previous, job.secret));
    previous = job.secret;
    free(all);
}

struct sharing {
    int round;
    int taken;
};

static bool has_a_file(int pe, int round)
{
    return (pe + round) % 3 != 0;
}

static void take_file(int pe, int descriptor, void *argument)
{
    struct sharing *sharing = argument;
    sharing->taken++;
    CHECK(pe != job.pe && job.node_of[pe] == job.node_of[job.pe]);
    CHECK_EQUAL(descriptor >= 0, has_a_file(pe, sharing->round));
    if (descriptor >= 0)
        CHECK_EQUAL(lseek(descriptor, 0, SEEK_END), pe * 100 + sharing->round);
}

// With no barrier between the rounds, a fast PE must not be taken for part of the round before.
static void check_sharing(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        struct sharing sharing = {round, 0};
        int file = memfd_create("test", MFD_CLOEXEC);
        CHECK_EQUAL(ftruncate(file, job.pe * 100 + round), 0);
        boot_share_descriptor(has_a_file(job.pe, round) ? file : -1, take_file, &sharing);
        CHECK_EQUAL(sharing.taken, job.n_local - 1);
        close(file);
    }
}

static int descriptor_count(int pe)
{
    return (NODE_MESSAGE_DESCRIPTORS + 5 * pe) % (NODE_MESSAGE_DESCRIPTORS + 1);
}

static void take_message(int pe, const struct node_message *message, void *taken)
{
    ++*(int *)taken;
    CHECK(*(const int *)message->bytes == pe && message->count == descriptor_count(pe));
    for (int i = 0; i < message->count; i++)
        CHECK_EQUAL(lseek(message->descriptors[i], 0, SEEK_END), pe * 100 + i);
}

static void check_messages(void)
{
    struct node_message message = {&(int){job.pe}, sizeof(int), descriptor_count(job.pe), {0}};
    for (int i = 0; i < message.count; i++) {
        message.descriptors[i] = memfd_create("test", MFD_CLOEXEC);
        CHECK_EQUAL(ftruncate(message.descriptors[i], job.pe * 100 + i), 0);
    }
    int taken = 0;
    boot_share_message(&message, take_message, &taken);
    CHECK_EQUAL(taken, job.n_local - 1);
    node_message_close(&message);
}

CASE(exchanges)
{
    start();
    check_layout(case_argument(0), case_argument(1));
    check_secret();
    check_messages();
    check_allgather(1);
    check_allgather(300001);
    CHECK(boot_all(true));
    CHECK(!boot_all(job.pe != job.n_pes - 1));
    check_sharing(20);
    boot_stop();
}

// Fewer descriptors than the node has PEs.
CASE(crowd)
{
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){60, 60}), 0);
    start();
    check_allgather(24);
    check_sharing(1);
    boot_stop();
}

CASE(restarts)
{
    int descriptors = 0;
    int threads = 0;
    for (int round = 0; round < case_number(0); round++) {
        start();
        check_secret();
        check_sharing(1);
        threads = round ? threads : count_threads();
        // A thread that has been joined can stay listed for a moment, so this allows for one.
        CHECK(count_threads() <= threads + 1);
        boot_stop();
        descriptors = round ? descriptors : count_descriptors();
        CHECK_EQUAL(count_descriptors(), descriptors);
    }
}

CASE(start)
{
    start();
    boot_barrier();
    printf("PE %d of %d\n", job.pe, job.n_pes);
    boot_stop();
}

// Returns in the PE that the first argument names. The others are not in any call of the library.
static void single_out(void)
{
    start();
    printf("PE %d has unflushed output\n", job.pe);
    boot_barrier();
    if (job.pe != case_number(0))
        wait_for_ever();
}

CASE(killed)
{
    single_out();
    raise(SIGKILL);
}

// The child outlives its parent, until the test closes its input.
CASE(killed_after_fork)
{
    single_out();
    char ignored = 0;
    if (fork() == 0)
        _exit((int)read(STDIN_FILENO, &ignored, 1));
    raise(SIGKILL);
}

CASE(fails)
{
    single_out();
    fatal("some_call", "the cause; the remedy");
}

static void *read_for_ever(void *stream)
{
    fgetc(stream);
    return NULL;
}

CASE(fails_locked)
{
    single_out();
    int ends[2];
    CHECK_EQUAL(pipe(ends), 0);
    FILE *stream = fdopen(ends[0], "r");
    thread_start("reader", read_for_ever, stream);
    while (ftrylockfile(stream) == 0) {
        funlockfile(stream);
        sched_yield();
    }
    fatal("some_call", "the cause; the remedy");
}

CASE(ends_job)
{
    single_out();
    end_job((int)case_number(1));
}

CASE(exits)
{
    single_out();
    exit((int)case_number(1));
}

static void terminate_in_global_exit(void)
{
    if (global_exit_runs_here())
        kill(getpid(), SIGTERM);
}

// The handler is older than the library's, so it runs after the PEs have waited for each other.
__attribute__((constructor(101))) static void add_last_handler(void)
{
    atexit(terminate_in_global_exit);
}

// A launcher sends SIGTERM to the other PEs as soon as one has exited with an error.
CASE(terminated_in_global_exit)
{
    global_exit_on_begin(monitor_announce_exit);
    single_out();
    global_exit(7);
}

static void print_whether_all_know(int status, const char *cause)
{
    dprintf(STDOUT_FILENO, "PE %d %s\n", job.pe,
            monitor_end_job(status, cause) ? "left with the others" : "gave up on them");
    _exit(status);
}

// PE 0 stands for one whose output has a late reader. If PE 1 reported that it gave up, the
// launcher would be told to kill the job, with the output that it has yet to pass on.
CASE(late_in_global_exit)
{
    global_exit_on_begin(monitor_announce_exit);
    start();
    settings.exit_timeout = 0.1;
    set_job_abort(print_whether_all_know);
    boot_barrier();
    while (job.pe != 0) // keeps the clock of timeouts going, as the watchdog does
        usleep((useconds_t)(awake_next_sleep(UINT64_MAX) / MICROSECOND));
    monitor_announce_exit(7);
    sleep(3); // longer than a PE waits for one that does not know of the exit
    monitor_end_job(7, "");
    _exit(7);
}

CASE(never_stops)
{
    start();
    pid_t child = fork();
    if (child == 0)
        exit(0);
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
    check_allgather(8);
}

CASE(leaves_early)
{
    start();
    if (job.pe != case_number(0))
        boot_barrier();
}

CASE(hangs)
{
    start();
    printf("pid %d\n", getpid());
    fflush(stdout);
    wait_for_ever();
}

// Starts and stops until it is killed.
CASE(busy)
{
    for (;;) {
        start();
        check_sharing(1);
        check_allgather(100);
        boot_stop();
    }
}

int main(int argc, char **argv)
{
    cases_choose_with_arguments(argc, argv);
    cases_run(NULL);
    return 0;
}
