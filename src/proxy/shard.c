#include "proxy/shard.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "boot/boot.h"
#include "net/node/node.h"
#include "proxy/held_sets.h"
#include "proxy/ring.h"

struct shard shards[MAX_SHARDS];
int shard_count;
struct channel_state channel_states[NET_MAX_CHANNELS];

void shard_open(struct shard *shard, struct net_endpoint *endpoint)
{
    memset(shard, 0, sizeof(*shard));
    shard->endpoint = endpoint;
}

static void visit_paths(struct shard *shard, void (*visit)(struct path *path))
{
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        for (int pe = 0; shard->paths[channel] && pe < job.n_pes; pe++)
            if (shard->paths[channel][pe])
                visit(shard->paths[channel][pe]);
}

static void close_path(struct path *path)
{
    free(path->staging);
    free(path->sets);
    free(path);
}

void shard_close(struct shard *shard)
{
    visit_paths(shard, close_path);
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        free(shard->paths[channel]);
}

static void cut_path(struct path *path)
{
    path->link = net_dead_link(path->link->endpoint, path->link->peer, path->link->channel);
}

void shard_halt(struct shard *shard)
{
    lock_acquire(&shard->lock);
    assert(!shard->halted);
    shard->halted = true;
    visit_paths(shard, cut_path);
    node_withdraw_memory(shard->endpoint);
    if (net.transport->halt)
        net.transport->halt(shard->endpoint);
    lock_release(&shard->lock);
}

static struct path *open_path(struct shard *shard, int channel, int pe)
{
    if (!shard->paths[channel])
        shard->paths[channel] = must_allocate((size_t)job.n_pes, sizeof(struct path *));
    struct path *path = must_allocate(1, sizeof(*path));
    path->link = shard->halted ? net_dead_link(shard->endpoint, pe, channel)
                               : node_link_to(shard->endpoint, pe, channel);
    path->backlog_end = &path->backlog;
    shard->paths[channel][pe] = path;
    return path;
}

// The releases pair with the acquire in is_idle (quiet.c), so that a quiet that reads zero need not
// take any lock.
static void count_active(const struct path *path, uint32_t change)
{
    struct channel_state *channel = &channel_states[path->link->channel];
    atomic_fetch_add_explicit(&channel->active_paths, change, memory_order_release);
    if (is_on_node(path->link->peer))
        atomic_fetch_add_explicit(&channel->active_paths_on_node, change, memory_order_release);
}

struct path *shard_activate_path(struct shard *shard, int channel, int pe)
{
    struct path *path = shard_find_path(shard, channel, pe);
    if (!path)
        path = open_path(shard, channel, pe);
    assert(!path->active);
    path->active = true;
    path->next_active = shard->active;
    shard->active = path;
    path->complete_before = path->checkpoint_time = shard->quiet_clock;
    path->checkpoint = path->link->posted;
    count_active(path, 1);
    return path;
}

// Once the path's checkpoint is complete, records that and sets the next. This lets a quiet end
// although other threads keep the path busy.
static void pass_checkpoint(const struct shard *shard, struct path *path)
{
    if (path->link->completed < path->checkpoint || path->sets_posted < path->checkpoint_sets)
        return;
    path->complete_before = path->checkpoint_time;
    path->checkpoint_time = shard->quiet_clock;
    path->checkpoint = path->link->posted;
    path->checkpoint_sets = path->sets_held;
}

// Posts held sets and backlogs, sends what is due, and takes finished paths off the active list. A
// kernel cannot say that it waits, so its commands are flushed once the rings have no more.
static void sweep_paths(struct shard *shard, bool waiting, bool rings_dry)
{
    struct path **cursor = &shard->active;
    while (*cursor) {
        struct path *path = *cursor;
        const struct net_link *link = path->link;
        if (path_holds_sets(path))
            held_sets_post(path);
        if (path->backlog)
            ring_retry_backlog(path);
        if (waiting || path->backlog || (rings_dry && path->from_rings))
            path_flush(path);
        else
            path_flush_if_idle(path);
        pass_checkpoint(shard, path);

        if (link->up && path_is_complete(path) && !path->backlog) {
            *cursor = path->next_active;
            path->active = false;
            count_active(path, (uint32_t)-1);
        } else {
            cursor = &path->next_active;
        }
    }
}

// Returns whether anything arrived or completed.
static bool poll_network(struct shard *shard, bool woken)
{
    struct net_endpoint *endpoint = shard->endpoint;
    uint64_t activity = endpoint->activity;
    net.transport->acknowledge(endpoint);
    node_poll(endpoint, woken);
    if (endpoint->activity == activity)
        return false;
    shard->wake_reasons |= WAKE_FOR_DATA | (shard->active ? WAKE_FOR_LIBRARY : 0);
    return true;
}

bool shard_progress(struct shard *shard, unsigned flags)
{
    assert(!lock_looks_free(&shard->lock));
    if (unlikely(shard->halted))
        return false;
    bool consumed = false;
    for (struct ring *ring = shard->rings; ring; ring = ring->next)
        consumed |= ring_consume(ring);
    sweep_paths(shard, flags & PROGRESS_FLUSH, !consumed);

    bool received = poll_network(shard, flags & PROGRESS_WOKEN);
    if (received)
        sweep_paths(shard, false, false);

    bool retired = false;
    for (struct ring *ring = shard->rings; ring; ring = ring->next)
        retired |= ring_retire(ring);
    if (consumed || retired) {
        atomic_store_explicit(&shard->rings_moved, true, memory_order_relaxed);
        shard->wake_reasons |= WAKE_FOR_LIBRARY;
    }

    if (shard->wake_reasons && (received || consumed || retired))
        doorbell_signal_own(shard->wake_reasons);
    shard->wake_reasons = 0;
    return consumed || received || retired;
}

bool shard_prepare_to_sleep(struct shard *shard)
{
    assert(!lock_looks_free(&shard->lock));
    if (unlikely(shard->halted))
        return true;
    net.transport->acknowledge(shard->endpoint);
    return net.transport->prepare_to_sleep(shard->endpoint);
}
