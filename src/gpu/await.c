#include "gpu/await.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/thread.h"
#include "driver/gpu.h"
#include "proxy/wait.h"

uint32_t gpu_timeout_ms(void)
{
    double milliseconds = wait_limits()->timeout * 1000;
    if (milliseconds >= UINT32_MAX)
        return 0;
    uint32_t whole = (uint32_t)milliseconds;
    return whole + (whole < milliseconds);
}

// A wait in CUDA, which a thread of its own makes.
struct blocked {
    const char *awaited;
    int (*block)(void *argument);
    void *argument;
    int result;
    atomic_bool has_returned;
};

static void *run(void *argument)
{
    struct blocked *blocked = argument;
    blocked->result = blocked->block(blocked->argument);
    blocked->has_returned = true;
    return NULL;
}

static bool is_over(void *argument)
{
    return ((struct blocked *)argument)->has_returned;
}

static void describe(void *argument, char *text, size_t size)
{
    snprintf(text, size, "%s", ((struct blocked *)argument)->awaited);
}

int gpu_await(const char *call, const char *awaited, int (*block)(void *argument), void *argument)
{
    struct blocked blocked = {awaited, block, .argument = argument};
    bool has_limits = wait_limits()->timeout > 0 || wait_limits()->is_interrupted;
    pthread_t thread = has_limits ? thread_start("ferry-await", run, &blocked) : 0;
    if (!thread)
        return block(argument);
    wait_for_stores(
        &(struct wait){call, WAKE_FOR_LIBRARY, is_over, describe, .argument = &blocked});
    thread_join(thread);
    return blocked.result;
}

static int synchronize(void *unused)
{
    (void)unused;
    gpu.driver->synchronize();
    return 0;
}

void gpu_await_kernels(const char *call)
{
    gpu_await(call, "this PE's kernels to finish", synchronize, NULL);
}
