// The rings of a device context, as host threads see them: attaching, draining and detaching
// (engine.h).
#include <stdio.h>
#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "proxy/engine.h"
#include "proxy/proxy.h"
#include "proxy/read_back.h"
#include "proxy/ring.h"
#include "proxy/wait.h"

struct ring_set {
    uint32_t count;
    struct ring rings[];
};

struct ring_shape engine_ring_shape(void)
{
    struct ring_shape shape = {(uint32_t)round_up((size_t)settings.rings, (size_t)shard_count),
                               2 * FERRY_MAX_SPAN};
    while (shape.slots < settings.ring_slots)
        shape.slots *= 2;
    return shape;
}

struct ring_set *engine_attach_rings(struct context *context, void *memory)
{
    struct ring_shape shape = engine_ring_shape();
    struct ring_set *set = must_allocate(1, sizeof(*set) + shape.count * sizeof(struct ring));
    set->count = shape.count;
    for (uint32_t i = 0; i < shape.count; i++) {
        struct ring *ring = &set->rings[i];
        struct shard *shard = &shards[i % (uint32_t)shard_count];
        ring_open(ring, shard, context->channel, (char *)memory + i * ferry_ring_bytes(shape.slots),
                  shape.slots);
        lock_acquire(&shard->lock);
        ring->next = shard->rings;
        shard->rings = ring;
        shard->has_rings = true;
        lock_release(&shard->lock);
    }
    proxies_note_rings();
    return set;
}

static bool is_busy(struct ring *ring)
{
    lock_acquire(&ring->shard->lock);
    bool busy = ring->complete != ring->head;
    lock_release(&ring->shard->lock);
    return busy;
}

static enum status refuse_busy(void)
{
    return job_fail(STATUS_INVALID, NULL,
                    "a kernel is still issuing commands on a context that is being destroyed; "
                    "synchronise the device first");
}

// A ring that is still busy has entries in backlogs, so the engine halts before it is freed.
static enum status unlink_ring(struct ring *ring)
{
    struct shard *shard = ring->shard;
    lock_acquire(&shard->lock);
    struct ring **cursor = &shard->rings;
    while (*cursor != ring)
        cursor = &(*cursor)->next;
    *cursor = ring->next;
    shard->has_rings = shard->rings != NULL;
    lock_release(&shard->lock);
    enum status status = is_busy(ring) ? refuse_busy() : STATUS_OK;
    engine_halt();
    return status;
}

enum status engine_detach_rings(const char *call, struct ring_set *rings)
{
    enum status status = engine_drain_rings(call);
    for (uint32_t i = 0; i < rings->count; i++) {
        enum status unlinked = unlink_ring(&rings->rings[i]);
        status = status ? status : unlinked;
        ring_close(&rings->rings[i]);
    }
    free(rings);
    return status;
}

// Returns how many positions are left to drain. With `renew`, it first extends the drain to every
// command that has been published by now.
static uint64_t undrained(bool renew)
{
    uint64_t left = 0;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        if (!shard->has_rings)
            continue;
        lock_acquire(&shard->lock);
        for (struct ring *ring = shard->rings; ring; ring = ring->next) {
            if (renew)
                ring->drain_to = max_size(ring->drain_to, ring_published_end(ring));
            left += ring->drain_to - min_size(ring->complete, ring->drain_to);
        }
        lock_release(&shard->lock);
    }
    return left;
}

static bool are_drained(void *unused)
{
    (void)unused;
    return undrained(false) == 0;
}

static void describe_drain(void *unused, char *text, size_t size)
{
    (void)unused;
    snprintf(text, size, "kernels' commands in %llu ring slots to complete",
             (unsigned long long)undrained(false));
}

enum status engine_drain_rings(const char *call)
{
    enum status status = STATUS_OK;
    if (undrained(true))
        status = wait_for_transfers(
            &(struct wait){call, WAKE_FOR_LIBRARY, are_drained, describe_drain, .argument = NULL});
    return status ? status : read_back_rings(call);
}
