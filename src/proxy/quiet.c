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

// A link on which the quiet still waits, as it was at one moment.
struct awaited {
    int pe; // -1 if there is none
    uint64_t posted, completed;
};

static struct awaited find_awaited(const struct quiet *quiet)
{
    struct awaited awaited = {.pe = -1};
    for (int i = 0; i < shard_count && awaited.pe < 0; i++) {
        lock_acquire(&shards[i].lock);
        const struct path *path = shards[i].active;
        while (path && !holds_up(quiet, path, quiet->began[i]))
            path = path->next_active;
        if (path)
            awaited = (struct awaited){path->link->peer, path->link->posted, path->link->completed};
        lock_release(&shards[i].lock);
    }
    return awaited;
}

static bool is_quiet(void *quiet)
{
    return is_idle(active_in_scope(quiet)) || find_awaited(quiet).pe < 0;
}

static void describe_quiet(void *quiet, char *text, size_t size)
{
    struct awaited awaited = find_awaited(quiet);
    snprintf(text, size, "PE %d to complete %llu operations", awaited.pe,
             (unsigned long long)(awaited.posted - awaited.completed));
}

// Other threads' traffic on links that the quiet does not wait for is no progress.
static uint64_t quiet_progress(void *argument)
{
    const struct quiet *quiet = argument;
    uint64_t completions = 0;
    for (int i = 0; i < shard_count; i++) {
        lock_acquire(&shards[i].lock);
        for (const struct path *path = shards[i].active; path; path = path->next_active)
            completions += holds_up(quiet, path, quiet->began[i]) ? path->link->completed : 0;
        lock_release(&shards[i].lock);
    }
    return completions;
}

static NOINLINE enum status wait_for_paths(const char *call, int channel, int scope)
{
    struct quiet quiet = {.channel = channel, .scope = scope};
    for (int i = 0; i < shard_count; i++) {
        lock_acquire(&shards[i].lock);
        quiet.began[i] = ++shards[i].quiet_clock;
        lock_release(&shards[i].lock);
    }
    return wait_until_over(&(struct wait){call, WAKE_FOR_LIBRARY, is_quiet, describe_quiet,
                                          .argument = &quiet, .progress = quiet_progress});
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

static NOINLINE enum status complete_paths(const char *call, int channel, int scope)
{
    enum status status = wait_for_paths(call, channel, scope);
    return status || !read_back_is_due(channel) ? status : read_back(call, channel, scope);
}

// Its only calls are jumps, so it needs no stack.
static inline enum status quiet_scope(const char *call, int channel, int scope)
{
    complete_stores();
    if (unlikely(!is_idle(&channel_states[channel].active_paths)))
        return complete_paths(call, channel, scope);
    return unlikely(read_back_is_due(channel)) ? read_back(call, channel, scope) : STATUS_OK;
}

enum status access_quiet(const char *call, struct context *context)
{
    return quiet_scope(call, context->channel, EVERY_PE);
}

enum status access_quiet_pe(const char *call, struct context *context, int pe)
{
    return quiet_scope(call, context->channel, pe);
}

enum status access_fence(const char *call, struct context *context)
{
    struct channel_state *channel = &channel_states[context->channel];
    // Orders stores to mapped PEs. Pairs with the acquire of a wait that sees a later one.
    atomic_thread_fence(memory_order_release);
    // A later write to host memory could be seen before the GPU has an earlier one.
    if (unlikely(read_back_is_due(context->channel)))
        return access_quiet(call, context);
    if (is_idle(&channel->active_paths))
        return STATUS_OK;
    // The shard's lock orders this with the operations of other threads.
    atomic_fetch_add_explicit(&channel->epoch, 1, memory_order_relaxed);
    // A node peer is also reached by plain stores, which the engine cannot hold back. So the fence
    // waits for the engine's operations to node peers.
    if (is_idle(&channel->active_paths_on_node))
        return STATUS_OK;
    return wait_for_paths(call, context->channel, NODE_PES);
}
