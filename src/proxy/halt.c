// What the engine does when the job fails (engine_halt). Every later turn does nothing, and every
// path gets a link that never comes up. So the fast paths need no check of their own.
#include "proxy/halt.h"

#include <pthread.h>

#include "base/failure.h"
#include "proxy/engine.h"
#include "proxy/proxy.h"
#include "proxy/ring.h"
#include "proxy/task.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_running; // the engine has started, and has neither halted nor stopped
static void (*_Atomic kernel_releaser)(void); // changes and runs under the lock

static void wake_everyone(void)
{
    doorbell_signal_own(WAKE_FOR_LIBRARY | WAKE_FOR_DATA | WAKE_FOR_MESSAGES);
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        proxy_wake(shard);
}

static struct failure_listener listener = {.on_failure = wake_everyone};

static void set_running(bool running)
{
    pthread_mutex_lock(&lock);
    is_running = running;
    pthread_mutex_unlock(&lock);
}

void halt_arm(void)
{
    tasks_set_halted(false);
    set_running(true);
    failure_listen(&listener);
}

void halt_disarm(void)
{
    failure_unlisten(&listener);
    engine_halt();
    set_running(false);
}

void engine_halt(void)
{
    if (!job_has_failed())
        return;
    pthread_mutex_lock(&lock);
    if (is_running) {
        tasks_set_halted(true);
        for (struct shard *shard = shards; shard < shards + shard_count; shard++)
            shard_halt(shard);
    }
    is_running = false;
    pthread_mutex_unlock(&lock);
}

void engine_on_halt(void (*release)(void))
{
    pthread_mutex_lock(&lock);
    kernel_releaser = release;
    pthread_mutex_unlock(&lock);
    if (release)
        engine_wake_tasks();
}

static bool has_kernels(void)
{
    bool any = kernel_releaser;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++)
        any |= shard->has_rings;
    return any;
}

void halt_release_kernels(void)
{
    if (!has_kernels())
        return;
    failure_await_peers();
    // The releaser comes first, so that a kernel whose wait on a ring ends can see why.
    pthread_mutex_lock(&lock);
    if (kernel_releaser)
        kernel_releaser();
    pthread_mutex_unlock(&lock);
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        lock_acquire(&shard->lock);
        for (struct ring *ring = shard->rings; ring; ring = ring->next)
            ring_abandon(ring);
        lock_release(&shard->lock);
    }
}
