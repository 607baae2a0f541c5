// An endpoint's pools of batches. A link holds batches only while it has work under way, so an idle
// link costs no buffer.
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "net/rdma/internal.h"

static const struct {
    uint32_t size, share;
} shapes[RDMA_USES] = {
    [RDMA_TRANSFERS] = {RDMA_ENDPOINT_BATCHES / 2, 32},
    [RDMA_REQUESTS] = {RDMA_ENDPOINT_BATCHES * 3 / 8, RDMA_WINDOW},
    [RDMA_REPLIES] = {RDMA_ENDPOINT_BATCHES / 8, 16},
};

// A packet that finds no receive buffer is only delayed, so this need not cover the worst case.
static uint32_t receive_count(void)
{
    return (uint32_t)min_size(max_size(4 * (size_t)job.n_pes, 64), 1024);
}

static size_t buffer_count(void)
{
    return RDMA_ENDPOINT_BATCHES + (size_t)receive_count();
}

size_t rdma_endpoint_bytes(void)
{
    return buffer_count() * RDMA_BATCH_BYTES;
}

void *rdma_receive_buffer(const struct rdma_endpoint *endpoint, uint32_t index)
{
    assert(index < endpoint->receives);
    return (char *)endpoint->memory.base +
           (size_t)(RDMA_ENDPOINT_BATCHES + index) * endpoint->batch_bytes;
}

static void pool_create(struct rdma_pool *pool, enum rdma_use use, char *data, size_t bytes)
{
    uint32_t size = shapes[use].size;
    *pool = (struct rdma_pool){.size = size, .available = size, .share = shapes[use].share};
    pool->batches = must_allocate(size, sizeof(*pool->batches));
    struct rdma_pending_am *ams =
        use == RDMA_REQUESTS ? must_allocate(size, PACKET_MAX_AMS * sizeof(*ams)) : NULL;
    for (size_t index = size; index-- > 0;) {
        struct rdma_batch *batch = &pool->batches[index];
        batch->pool = pool;
        batch->data = data + index * bytes;
        batch->ams = ams ? ams + index * PACKET_MAX_AMS : NULL;
        batch->next_queued = pool->free;
        pool->free = batch;
    }
}

struct net_memory rdma_map_buffers(size_t length)
{
    char *data = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
        job_fail(STATUS_NO_MEMORY, NULL, "cannot map %zu bytes of network buffers: %s", length,
                 strerror(errno));
        return (struct net_memory){.dmabuf = -1};
    }
    // Before Linux 5.12, a fork would leave the NIC with the child's copy of these pages.
    madvise(data, length, MADV_DONTFORK);
    return (struct net_memory){.base = data, .length = length, .dmabuf = -1};
}

void pools_create(struct rdma_endpoint *endpoint)
{
    endpoint->batch_bytes =
        endpoint->backend->long_packets ? RDMA_SOFTWARE_BATCH_BYTES : RDMA_BATCH_BYTES;
    endpoint->memory = rdma_map_buffers(buffer_count() * endpoint->batch_bytes);
    char *data = endpoint->memory.base;
    endpoint->receives = receive_count();
    for (enum rdma_use use = 0; data && use < RDMA_USES; use++) {
        pool_create(&endpoint->pools[use], use, data, endpoint->batch_bytes);
        data += (size_t)shapes[use].size * endpoint->batch_bytes;
    }
}

void pools_destroy(struct rdma_endpoint *endpoint)
{
    if (!endpoint->memory.base)
        return;
    for (enum rdma_use use = 0; use < RDMA_USES; use++) {
        free(endpoint->pools[use].batches[0].ams);
        free(endpoint->pools[use].batches);
    }
    munmap(endpoint->memory.base, endpoint->memory.length);
}

// A batch that a link is still filling is freed only after a flush, however long one polls.
static COLD void flush_holders(struct rdma_pool *pool)
{
    for (uint32_t index = 0; pool->open > 0 && index < pool->size; index++)
        if (pool->batches[index].state.open)
            rdma_flush(&pool->batches[index].link->base);
}

// Half of a pool is reserved for links that hold none of it. Links to stopped peers may tie up the
// other half, which slows the remaining links but does not stop them.
bool batches_available(struct rdma_link *link, enum rdma_use use, uint32_t count)
{
    struct rdma_pool *pool = &endpoint_of(link)->pools[use];
    uint32_t held = link->held[use];
    if (likely(count <= pool->available))
        return !held || (held + count <= pool->share && pool->available - count >= pool->size / 2);
    if (use != RDMA_REPLIES)
        flush_holders(pool);
    return false;
}

struct rdma_batch *batch_open(struct rdma_link *link, enum rdma_use use)
{
    struct rdma_pool *pool = &endpoint_of(link)->pools[use];
    assert(pool->free && !link->open[use]);
    struct rdma_batch *batch = pool->free;
    pool->free = batch->next_queued;
    pool->available--;
    pool->open++;
    batch->link = link;
    batch->state = (struct rdma_batch_state){.first = link->base.posted, .open = true};
    link->held[use]++;
    link->open[use] = batch;
    return batch;
}

struct rdma_batch *batch_close(struct rdma_link *link, enum rdma_use use)
{
    assert(link->open[use]);
    struct rdma_batch *batch = link->open[use];
    link->open[use] = NULL;
    batch->state.open = false;
    batch->pool->open--;
    return batch;
}

void batch_queue(struct rdma_batch *batch)
{
    assert(!batch->state.open && batch->state.count > 0);
    struct rdma_queue *queue = &batch->link->unposted;
    batch->link->heartbeat.batches++;
    batch->next_queued = NULL;
    *(queue->head ? &queue->tail->next_queued : &queue->head) = batch;
    queue->tail = batch;
}

void batch_add_pending(struct rdma_queue *pending, struct rdma_batch *batch)
{
    batch->next_pending = NULL;
    *(pending->head ? &pending->tail->next_pending : &pending->head) = batch;
    pending->tail = batch;
}

static enum rdma_use use_of(const struct rdma_batch *batch)
{
    return (enum rdma_use)(batch->pool - endpoint_of(batch->link)->pools);
}

void batch_release(struct rdma_batch *batch)
{
    assert(!batch->state.open);
    struct rdma_pool *pool = batch->pool;
    if (batch->link)
        batch->link->held[use_of(batch)]--;
    batch->link = NULL;
    batch->next_queued = pool->free;
    pool->free = batch;
    pool->available++;
}

// Batches that the back end still has are released by rdma_batch_done, if it ever reports them.
void batches_orphan(struct rdma_link *link)
{
    for (enum rdma_use use = 0; use < RDMA_USES; use++) {
        struct rdma_pool *pool = &endpoint_of(link)->pools[use];
        if (link->open[use])
            batch_close(link, use);
        for (uint32_t index = 0; link->held[use] > 0 && index < pool->size; index++) {
            struct rdma_batch *batch = &pool->batches[index];
            if (batch->link != link)
                continue;
            link->held[use]--;
            batch->link = NULL;
            if (batch->state.done || batch->state.posted == 0)
                batch_release(batch);
        }
    }
}

void rdma_batch_done(struct rdma_batch *batch)
{
    assert(!batch->state.done);
    struct rdma_link *link = batch->link;
    batch->state.done = true;
    if (!link) {
        batch_release(batch);
        return;
    }
    link->base.endpoint->activity++;
    link->heartbeat.batches--;
    link->heartbeat.progressed = true;
    if (use_of(batch) == RDMA_TRANSFERS)
        transfers_done(batch);
    else if (!batch->state.awaits_ack)
        batch_release(batch);
}
