#include "base/runtime_state.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/global_exit.h"

unsigned runtime_pes;

static atomic_bool is_open;
static pid_t started_in; // 0 before the first start
static bool forked_while_running;
static struct stop_step *_Atomic stop_steps;
// Keeps a start that is under way from opening the library after a global exit has closed it.
static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static bool closed_for_exit;

// Otherwise a child's calls would use its parent's sockets and shared memory, as if they were the
// parent's.
static void after_fork_in_child(void)
{
    forked_while_running |= is_open;
    is_open = false;
    runtime_pes = 0;
}

// Entry points read the word with a plain load, which is the cheapest. One that still sees the old
// value is a call that came just before the failure, so this race is hidden from ThreadSanitizer.
__attribute__((no_sanitize("thread"))) static void refuse_calls(void)
{
    atomic_thread_fence(memory_order_release); // pairs with the fence in runtime_refusal
    *(volatile unsigned *)&runtime_pes = 0;
}

static struct failure_listener listener = {.on_failure = refuse_calls};

void runtime_open(int n_pes)
{
    assert(n_pes > 0);
    if (!started_in)
        pthread_atfork(NULL, NULL, after_fork_in_child);
    started_in = getpid();
    pthread_mutex_lock(&opening);
    __atomic_store_n(&runtime_pes, closed_for_exit ? 0 : (unsigned)n_pes, __ATOMIC_RELAXED);
    is_open = !closed_for_exit;
    pthread_mutex_unlock(&opening);
    if (n_pes == 1)
        failure_note_peers_know();
    failure_listen(&listener);
}

void runtime_close(void)
{
    failure_unlisten(&listener);
    is_open = false;
    __atomic_store_n(&runtime_pes, 0, __ATOMIC_RELAXED);
}

void runtime_close_for_exit(void)
{
    pthread_mutex_lock(&opening);
    closed_for_exit = true;
    is_open = false;
    refuse_calls();
    pthread_mutex_unlock(&opening);
}

bool runtime_is_open(void)
{
    return is_open;
}

bool runtime_runs_here(void)
{
    return is_open && getpid() == started_in;
}

bool runtime_has_run(void)
{
    return started_in != 0;
}

bool runtime_is_detached(void)
{
    return global_exit_runs_here() || (!is_open && forked_while_running);
}

enum status runtime_refusal(const char *call, int pe, int n_pes)
{
    atomic_thread_fence(memory_order_acquire); // pairs with the fence in refuse_calls
    global_exit_interrupt(call);
    enum status failure = failure_status(call);
    if (failure)
        return failure;
    if (runtime_pes)
        status_describe(call, "PE %d is out of range (0..%d)", pe, n_pes - 1);
    else if (forked_while_running)
        status_describe(call, "called in a child that was forked from a PE; exec a program first");
    else if (started_in)
        status_describe(call, "called after shmem_finalize; call shmem_init again first");
    else
        status_describe(call,
                        "called before shmem_init; call shmem_init or shmem_init_thread first");
    return STATUS_INVALID;
}

void runtime_at_stop(struct stop_step *step)
{
    assert(step->run && step != stop_steps);
    // Threads register under different locks, but no call of theirs may overlap the last stop.
    step->earlier = atomic_exchange_explicit(&stop_steps, step, memory_order_relaxed);
}

void runtime_run_stop_steps(const char *call)
{
    while (stop_steps) {
        struct stop_step *step = stop_steps;
        stop_steps = step->earlier;
        step->run(call);
    }
}
