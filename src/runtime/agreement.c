// Each PE tells the next what it intends, so a difference anywhere shows between two neighbours.
#include "runtime/agreement.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "proxy/access.h"

struct note {
    uint64_t serial;
    struct intent intent;
};

// A neighbour can be one barrier ahead, so notes alternate between two places.
#define NOTES_OFFSET CACHE_LINE
_Static_assert(NOTES_OFFSET + 2 * sizeof(struct note) <= CONTROL_RESERVED_BYTES, "notes fit");

static uint64_t serial;

void agreement_start(void)
{
    serial = 0;
}

static void describe(const struct intent *intent, char *text, size_t size)
{
    const char *heap = intent->segment == SEGMENT_GPU ? "GPU" : "host";
    if (intent->kind == INTENT_ALLOCATE)
        snprintf(text, size, "allocates %" PRIu64 " bytes of the %s heap, aligned to %" PRIu64,
                 intent->size, heap, intent->alignment);
    else if (intent->kind == INTENT_REALLOCATE)
        snprintf(text, size,
                 "resizes the block at offset %" PRIu64 " of the %s heap to %" PRIu64 " bytes",
                 intent->offset, heap, intent->size);
    else if (intent->kind == INTENT_FREE)
        snprintf(text, size, "frees the block at offset %" PRIu64 " of the %s heap", intent->offset,
                 heap);
    else if (intent->kind == INTENT_START_GPU)
        snprintf(text, size, "starts the GPU heap");
    else
        snprintf(text, size, "is finishing");
}

static _Noreturn void report(const char *call, const struct note *mine, const struct note *theirs)
{
    char own[128];
    char other[128] = "is in a barrier";
    describe(&mine->intent, own, sizeof(own));
    if (theirs->serial == mine->serial)
        describe(&theirs->intent, other, sizeof(other));
    fatal(call, "this PE %s, but PE %d %s; every PE must make the same collective calls", own,
          (job.pe + job.n_pes - 1) % job.n_pes, other);
}

void agreement_barrier(const char *call, struct intent intent)
{
    struct note mine = {++serial, intent};
    struct symmetric place = {&segments[SEGMENT_CONTROL], NOTES_OFFSET + serial % 2 * sizeof(mine)};
    access_put(&host_context, (job.pe + 1) % job.n_pes, place, &mine, sizeof(mine), 0);
    coll_barrier_all(call);
    const struct note *theirs = (const struct note *)(place.segment->base + place.offset);
    if (memcmp(&mine, theirs, sizeof(mine)) != 0)
        report(call, &mine, theirs);
}
