// Quiet and fence for host threads (access.h). A quiet must end even while other threads keep
// posting. So it takes a time from each shard's `quiet_clock`, and waits only for what was posted
// before that.
#include <stdio.h>

#include "proxy/access.h"
#include "proxy/read_back.h"
#include "proxy/wait.h"

#define NODE_PES (EVERY_PE - 1)

struct quiet {
    int channel;
    int scope;                  // a PE, EVERY_PE or NODE_PES
    uint64_t began[MAX_SHARDS]; // by each shard's quiet_clock
};

static _Atomic uint32_t *active_in_scope(const struct quiet *quiet)
{
    struct channel_state *channel = &channel_states[quiet->channel];
    return quiet->scope == NODE_PES ? &channel->active_paths_on_node : &channel->active_paths;
}

static bool is_idle(_Atomic uint32_t *active_paths)
{
    // Pairs with the release in count_active, which follows the replies of gets.
    return atomic_load_explicit(active_paths, memory_order_acquire) == 0;
}

// Whether the quiet still has to wait for this path.
static bool holds_up(const struct quiet *quiet, const struct path *path, uint64_t began)
{
    const struct net_link *link = path->link;
    bool in_scope = quiet->scope == EVERY_PE || quiet->scope == link->peer ||
                    (quiet->scope == NODE_PES && is_on_node(link->peer));
    return link->channel == quiet->channel && in_scope && !path_is_complete(path) &&
           path->complete_before < began;
}

// Returns a PE that has yet to complete something, or -1.
static int awaited_pe(const struct quiet *quiet, uint64_t *outstanding)
{
    int pe = -1;
    for (int i = 0; i < shard_count && pe < 0; i++) {
        lock_acquire(&shards[i].lock);
        const struct path *path = shards[i].active;
        while (path && !holds_up(quiet, path, quiet->began[i]))
            path = path->next_active;
        if (path) {
            pe = path->link->peer;
            *outstanding = path->link->posted - path->link->completed;
        }
        lock_release(&shards[i].lock);
    }
    return pe;
}

static bool is_quiet(void *quiet)
{
    uint64_t outstanding;
    return is_idle(active_in_scope(quiet)) || awaited_pe(quiet, &outstanding) < 0;
}

static void describe_quiet(void *quiet, char *text, size_t size)
{
    uint64_t outstanding = 0;
    int pe = awaited_pe(quiet, &outstanding);
    snprintf(text, size, "PE %d to complete %llu operations", pe, (unsigned long long)outstanding);
}

static NOINLINE void wait_for_paths(const char *call, int channel, int scope)
{
    struct quiet quiet = {.channel = channel, .scope = scope};
    for (int i = 0; i < shard_count; i++) {
        lock_acquire(&shards[i].lock);
        quiet.began[i] = ++shards[i].quiet_clock;
        lock_release(&shards[i].lock);
    }
    wait_for_transfers(
        &(struct wait){call, WAKE_FOR_LIBRARY, is_quiet, describe_quiet, .argument = &quiet});
}

// Makes stores to mapped PEs visible before any later access. Pairs with the acquire of whoever
// learns afterwards that they are complete.
static inline void complete_stores(void)
{
#if defined(__x86_64__)
    // A quarter of the cost of mfence, which some compilers choose.
    __asm__ volatile("lock orl $0, -4(%%rsp)" ::: "memory", "cc");
#else
    atomic_thread_fence(memory_order_seq_cst);
#endif
}

static inline void quiet_scope(const char *call, int channel, int scope)
{
    complete_stores();
    if (unlikely(!is_idle(&channel_states[channel].active_paths)))
        wait_for_paths(call, channel, scope);
    if (unlikely(read_back_is_due(channel)))
        read_back(call, channel, scope);
}

void access_quiet(const char *call, struct context *context)
{
    quiet_scope(call, context->channel, EVERY_PE);
}

void access_quiet_pe(const char *call, struct context *context, int pe)
{
    quiet_scope(call, context->channel, pe);
}

void access_fence(const char *call, struct context *context)
{
    struct channel_state *channel = &channel_states[context->channel];
    // Orders stores to mapped PEs. Pairs with the acquire of a wait that sees a later one.
    atomic_thread_fence(memory_order_release);
    // A later write to host memory could be seen before the GPU has an earlier one.
    if (unlikely(read_back_is_due(context->channel)))
        access_quiet(call, context);
    if (is_idle(&channel->active_paths))
        return;
    // The shard's lock orders this with the operations of other threads.
    atomic_fetch_add_explicit(&channel->epoch, 1, memory_order_relaxed);
    // A node peer is also reached by plain stores, which the engine cannot hold back. So the fence
    // waits for the engine's operations to node peers.
    if (!is_idle(&channel->active_paths_on_node))
        wait_for_paths(call, context->channel, NODE_PES);
}
