// PEs compare a digest of their call as they pass its barrier. After a difference, each fetches the
// previous PE's whole record and compares that, so it is reported between two neighbours.
#include "alloc/checked_barrier.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/failure.h"
#include "base/mix.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "coll/control.h"

struct call_record {
    uint64_t barrier; // its number
    struct checked_call checked;
};

struct check_records {
    uint64_t digest; // the previous PE's
    struct call_record own;
};

// A neighbour can be one barrier ahead, so checks alternate between two slots in the control
// segment.
#define SLOTS_OFFSET CACHE_LINE
_Static_assert(SLOTS_OFFSET + 2 * sizeof(struct check_records) <= CONTROL_RESERVED_BYTES,
               "the slots fit");

static uint64_t checks_made;

void checked_barrier_start(void)
{
    checks_made = 0;
}

static int previous_pe(void)
{
    return (job.pe + job.n_pes - 1) % job.n_pes;
}

static void describe(const struct checked_call *checked, char *text, size_t size)
{
    const char *heap = checked->segment == SEGMENT_GPU ? "GPU" : "host";
    if (checked->kind == CHECKED_ALLOCATE)
        snprintf(text, size, "allocates %" PRIu64 " bytes of the %s heap, aligned to %" PRIu64,
                 checked->size, heap, checked->alignment);
    else if (checked->kind == CHECKED_REALLOCATE)
        snprintf(text, size,
                 "resizes the block at offset %" PRIu64 " of the %s heap to %" PRIu64 " bytes",
                 checked->offset, heap, checked->size);
    else if (checked->kind == CHECKED_FREE)
        snprintf(text, size, "frees the block at offset %" PRIu64 " of the %s heap",
                 checked->offset, heap);
    else if (checked->kind == CHECKED_START_GPU)
        snprintf(text, size, "starts the GPU heap");
    else
        snprintf(text, size, "is finishing");
}

static void report(const char *call, const struct call_record *mine,
                   const struct call_record *theirs)
{
    char own[128];
    char other[128] = "is in a barrier";
    describe(&mine->checked, own, sizeof(own));
    if (theirs->barrier == mine->barrier)
        describe(&theirs->checked, other, sizeof(other));
    job_fail(STATUS_INVALID, call,
             "this PE %s, but PE %d %s; every PE must make the same collective calls", own,
             previous_pe(), other);
}

static uint64_t digest_of(const struct call_record *record)
{
    uint64_t words[sizeof(*record) / sizeof(uint64_t)];
    memcpy(words, record, sizeof(words));
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        digest = mix(digest, words[i]);
    return digest;
}

// The barrier. Unless that can compare the digests itself, each PE sends its own to the next, and
// does not wait for it to arrive. So a difference may only mean that the right digest is late.
static bool digests_agree(const char *call, size_t slot, uint64_t digest)
{
    if (coll_barrier_takes_tags())
        return coll_barrier_all_tagged(call, digest);
    access_atomic(&collective_context, (job.pe + 1) % job.n_pes, control_at(slot),
                  control_set(digest), NULL, ACCESS_MORE);
    coll_barrier_all(call);
    return control_read(slot) == digest;
}

static void pass_and_compare(const char *call, struct checked_call checked)
{
    struct call_record mine = {coll_world_barriers() + 1, checked};
    size_t slot = SLOTS_OFFSET + checks_made++ % 2 * sizeof(struct check_records);
    size_t own_record = slot + offsetof(struct check_records, own);
    memcpy(control_own(own_record), &mine, sizeof(mine));
    if (digests_agree(call, slot, digest_of(&mine)) || job_has_failed())
        return;

    struct call_record theirs = mine;
    access_get(&collective_context, previous_pe(), control_at(own_record), &theirs, sizeof(theirs),
               0);
    if (memcmp(&mine, &theirs, sizeof(mine)) != 0)
        report(call, &mine, &theirs);
}

enum status checked_barrier(const char *call, struct checked_call checked)
{
    if (!job_has_failed())
        pass_and_compare(call, checked);
    return failure_status(call);
}
