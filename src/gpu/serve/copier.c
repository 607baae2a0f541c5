// Serves peers' requests with CUDA copies. The engine queues them, and only the copier thread calls
// CUDA, so a slow copy holds up no proxy.
#include <semaphore.h>
#include <string.h>

#include "base/failure.h"
#include "base/thread.h"
#include "driver/copy_context.h"
#include "driver/gpu.h"
#include "gpu/serve/deferred.h"
#include "gpu/serve/serve.h"
#include "proxy/engine.h"

// Pinned in advance: a copy from pageable memory, like an allocation, may wait for kernels.
#define STAGING_BYTES ((size_t)MAX_DEFERRED * NET_AM_PAYLOAD_MAX)

static char *staging;
static struct deferred_queue queue;
static sem_t queued; // posted once for each request, and once more to stop
static _Atomic bool stopping;
static pthread_t copier;
static pthread_mutex_t copying = PTHREAD_MUTEX_INITIALIZER;

static void check_copied(bool copied)
{
    if (!copied)
        job_fail(STATUS_SYSTEM, NULL, "cannot copy a peer's data to or from the GPU: %s",
                 gpu_error());
}

static void apply_atomic(struct deferred_request *deferred, char *target)
{
    size_t width = deferred->request.length;
    uint64_t *old = (uint64_t *)(void *)deferred->data;
    uint64_t *word = old + 1;
    *old = 0;
    check_copied(copy_context_read((char *)old, target, width));
    *word = *old;
    struct word_change change = request_apply(&deferred->request, word);
    if (change.length)
        check_copied(copy_context_write(target + change.offset, (char *)word + change.offset,
                                        change.length));
}

static bool copy_strided(struct deferred_request *deferred, char *target)
{
    struct strided shape = request_shape(&deferred->request);
    return deferred->request.kind == REQUEST_PUT
               ? copy_context_strided(target, deferred->data, shape, true)
               : copy_context_strided(deferred->data, target, shape, false);
}

static void carry_out(struct deferred_request *deferred)
{
    char *target = deferred->segment->base + deferred->request.offset;
    if (deferred->request.block)
        check_copied(copy_strided(deferred, target));
    else if (deferred->request.kind == REQUEST_PUT)
        check_copied(copy_context_write(target, deferred->data, deferred->request.length));
    else if (deferred->request.kind == REQUEST_GET)
        check_copied(copy_context_read(deferred->data, target, deferred->request.length));
    else
        apply_atomic(deferred, target);
}

static void *run_copier(void *unused)
{
    while (!stopping) {
        sem_wait(&queued); // if a signal interrupts it, the queue is just empty
        struct deferred_request *deferred = deferred_next(&queue);
        if (!deferred)
            continue;
        pthread_mutex_lock(&copying);
        if (!job_has_failed())
            carry_out(deferred);
        pthread_mutex_unlock(&copying);
        if (job_has_failed())
            continue;
        deferred_finish(deferred);
        engine_wake_tasks();
    }
    return unused;
}

static void wake_copier(void)
{
    sem_post(&queued);
}

bool copier_start(void)
{
    if (staging)
        return true;
    if (!copy_context_open())
        return false;
    staging = gpu_allocate_pinned(STAGING_BYTES);
    if (!staging) {
        copy_context_close();
        return false;
    }
    deferred_init(&queue, staging, NET_AM_PAYLOAD_MAX, wake_copier);
    sem_init(&queued, 0, 0);
    stopping = false;
    copier = thread_start("ferry-copier", run_copier, NULL);
    return true;
}

void copier_await_idle(void)
{
    pthread_mutex_lock(&copying);
    pthread_mutex_unlock(&copying);
}

void copier_stop(void)
{
    if (!staging)
        return;
    stopping = true;
    wake_copier();
    thread_join(copier);
    sem_destroy(&queued);
    copy_context_close();
    gpu_release_pinned(staging, STAGING_BYTES);
    staging = NULL;
}

enum net_status copier_serve(struct segment *segment, const struct request *request, void **state)
{
    return deferred_serve(&queue, segment, request, state);
}
