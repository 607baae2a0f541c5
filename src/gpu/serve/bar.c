// Serves peers' requests through GDRCopy, on the thread that runs the engine.
#include <pthread.h>
#include <string.h>

#include "base/failure.h"
#include "gpu/memory/view.h"
#include "gpu/serve/deferred.h"
#include "gpu/serve/serve.h"

// The BAR has no atomics, so a lock keeps the shards apart. There is one for all segments, as they
// may overlap.
static pthread_mutex_t atomics_lock = PTHREAD_MUTEX_INITIALIZER;

// Even a swap reads first. The read flushes the data that a NIC wrote before this signal.
static void serve_atomic(const struct bar *bar, const struct request *request)
{
    uint64_t word = 0;
    pthread_mutex_lock(&atomics_lock);
    bar_read(bar, request->offset, &word, request->length);
    if (request->reply)
        memcpy(request->reply, &word, request->length);
    struct word_change change = request_apply(request, &word);
    if (change.length)
        bar_write(bar, request->offset + change.offset, (char *)&word + change.offset,
                  change.length);
    pthread_mutex_unlock(&atomics_lock);
}

static void serve_strided(const struct segment *segment, const struct bar *bar,
                          const struct request *request)
{
    if (request->kind == REQUEST_GET) {
        bar_read_strided(bar, request->offset, request->reply, request_shape(request));
        return;
    }
    // A put that a fence has ordered before this one may have come by the NIC. A read flushes it.
    char byte;
    if (!segment->relayed)
        bar_read(bar, request->offset, &byte, 1);
    bar_write_strided(bar, request->offset, request->payload, request_shape(request));
}

enum net_status bar_serve(struct segment *segment, const struct request *request, void **state)
{
    (void)state;
    const struct bar *bar = &gpu_view_of(segment)->bar;
    if (request->block)
        serve_strided(segment, bar, request);
    else if (request->kind == REQUEST_PUT)
        bar_write(bar, request->offset, request->payload, request->length);
    else if (request->kind == REQUEST_GET)
        bar_read(bar, request->offset, request->reply, request->length);
    else
        serve_atomic(bar, request);
    // A copy may have failed, which the peer must not take for done.
    return job_has_failed() ? NET_LATER : NET_SERVED;
}
