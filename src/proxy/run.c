// Host threads' one-word operations (engine_post_word). Where the transport can extend an active
// message that it has not sent yet, consecutive like operations share one: a run (am.h).
#include "proxy/host_path.h"

// Appends to the link's open run, and returns whether it could. A run with room has not been sent,
// so its path is active and will be flushed.
ALWAYS_INLINE bool extend_run(struct path *path, int channel, struct symmetric at, uint64_t op_word,
                              uint64_t value)
{
    struct net_link *link = path->link;
    char *room = link->room;
    if (room == link->room_end || path->run_op_word != op_word ||
        path->host_epoch != epoch_of(channel))
        return false;
    link->room = room + sizeof(struct run_item);
    memcpy(room + offsetof(struct run_item, offset), &at.offset, sizeof(uint64_t));
    memcpy(room + offsetof(struct run_item, value), &value, sizeof(value));
    return true;
}

// Returns whether it began a run with this word. It does not on an idle link, where the word should
// be sent alone and at once.
static bool begin_run(struct shard *shard, struct path *path, struct symmetric at, uint64_t op_word,
                      uint64_t value)
{
    struct net_link *link = path->link;
    uint64_t sent = link->sent;
    if (link->completed == sent || !path_can_post(path, NET_AM) ||
        !(link->on_node || path_is_streaming(path)))
        return false;
    struct am_header header = {.op_word = op_word | AM_RUN, .offset = at.offset, .operand = value};
    struct net_am am = {.header = &header, .header_length = AM_ATOMIC_BYTES};
    if (!net.transport->send_am(link, &am))
        return false;
    net.transport->extend_am(link, am.header_length);
    path->latest[NET_AM] = link->posted;
    path->run_op_word = op_word;
    finish_post(shard, path, sent, 0);
    return true;
}

static NOINLINE enum status post_alone(struct context *context, int pe, struct symmetric at,
                                       uint64_t op_word, uint64_t value)
{
    struct am_header fields = {.op_word = op_word};
    if (fields.kind == REQUEST_PUT)
        return engine_put(context, pe, at, &value, fields.width, 0);
    return engine_atomic(context, pe, at, (struct atomic_op){fields.atomic, fields.width, value, 0},
                         NULL, 0);
}

static NOINLINE enum status post_word(struct context *context, int pe, struct symmetric at,
                                      uint64_t op_word, uint64_t value)
{
    if (segment_takes_runs(at.segment)) {
        struct shard *shard = shard_of(pe);
        _Atomic uint32_t *locked = lock_enter(&shard->lock);
        struct path *path = shard_path(shard, context->channel, pe);
        bool taken = extend_run(path, context->channel, at, op_word, value) ||
                     (path->host_epoch == epoch_of(context->channel) &&
                      begin_run(shard, path, at, op_word, value));
        lock_leave(&shard->lock, locked);
        if (taken)
            return STATUS_OK;
    }
    return post_alone(context, pe, at, op_word, value);
}

enum status engine_post_word(struct context *context, int pe, struct symmetric at, uint64_t op_word,
                             uint64_t value)
{
    if (!net.transport->extend_am || (net.extends_only_on_node && !is_on_node(pe)))
        return post_alone(context, pe, at, op_word, value);
    struct shard *shard = shard_of(pe);
    bool taken = false;
    if (likely(lock_enter_biased(&shard->lock))) {
        struct path *path = shard_find_path(shard, context->channel, pe);
        taken = path && extend_run(path, context->channel, at, op_word, value);
        lock_leave(&shard->lock, &shard->lock.owner_inside);
    }
    return likely(taken) ? STATUS_OK : post_word(context, pe, at, op_word, value);
}
