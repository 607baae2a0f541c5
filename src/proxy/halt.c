// What the engine does when the job fails (engine_halt). Every later turn does nothing, and every
// path gets a link that never comes up. So the fast paths need no check of their own.
#include "proxy/halt.h"

#include <pthread.h>

#include "base/failure.h"
#include "proxy/engine.h"
#include "proxy/proxy.h"
#include "proxy/task.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_running; // the engine has started, and has neither halted nor stopped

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
