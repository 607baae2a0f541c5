#include "proxy/read_back.h"

#include <stdio.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "proxy/engine.h"
#include "proxy/stats.h"
#include "proxy/wait.h"

static _Atomic bool enabled;

void path_mark_written(struct path *path)
{
    struct read_back *state = &path->read_back;
    state->written = true;
    if (state->listed || !enabled)
        return;
    struct path **list = &shard_of(path->link->peer)->unread[path->link->channel];
    state->listed = true;
    state->next = *list;
    *list = path;
    atomic_fetch_add_explicit(&channel_states[path->link->channel].unread_paths, 1,
                              memory_order_relaxed);
}

static void unlist(struct path **cursor)
{
    struct path *path = *cursor;
    *cursor = path->read_back.next;
    path->read_back.listed = path->read_back.written = false;
    // Pairs with the acquire in read_back_is_due.
    atomic_fetch_sub_explicit(&channel_states[path->link->channel].unread_paths, 1,
                              memory_order_release);
}

// Whether a write may still be on its way, which a read could overtake. A PE's own path also stands
// for the gets on all others.
static bool may_be_writing(const struct path *path)
{
    const struct net_link *link = path->link;
    if (link->peer == job.pe)
        return channel_states[link->channel].active_paths != 0;
    return link->completed != link->posted;
}

static void try_read(struct shard *shard, struct path *path)
{
    struct read_back *state = &path->read_back;
    bool misses_some = may_be_writing(path);
    struct operation read = {.kind = REQUEST_GET,
                             .remote = {&segments[SEGMENT_GPU], 0},
                             .length = sizeof(state->word),
                             .local = (char *)&state->word};
    bool posted = path_post(shard_path(shard, path->link->channel, path->link->peer), &read);
    path_flush(path);
    if (!posted)
        return;
    state->written = misses_some;
    state->sequence = path->link->posted;
    state->posted_at = shard->quiet_clock;
    if (settings.stats &&
        (path->link->channel != CHANNEL_COLLECTIVES || path->link->peer == job.pe))
        stats_count_read_back();
}

int read_back_advance(struct shard *shard, int channel, int pe, uint64_t time)
{
    int awaited = -1;
    for (struct path **cursor = &shard->unread[channel]; *cursor;) {
        struct path *path = *cursor;
        struct read_back *state = &path->read_back;
        bool is_reading = path->link->completed < state->sequence;
        if (!is_reading)
            state->covered = state->posted_at;
        if (!is_reading && !state->written) {
            unlist(cursor);
            continue;
        }
        if (state->covered < time && (pe == EVERY_PE || pe == path->link->peer)) {
            awaited = path->link->peer;
            if (!is_reading)
                try_read(shard, path);
        }
        cursor = &state->next;
    }
    return awaited;
}

struct request_of_host {
    int channel;
    int pe;
    int awaited;
    uint64_t times[MAX_SHARDS]; // 0 until the first look
};

static bool is_read_back(void *argument)
{
    struct request_of_host *request = argument;
    request->awaited = -1;
    for (int i = 0; i < shard_count; i++) {
        lock_acquire(&shards[i].lock);
        if (!request->times[i])
            request->times[i] = ++shards[i].quiet_clock;
        int pe = read_back_advance(&shards[i], request->channel, request->pe, request->times[i]);
        lock_release(&shards[i].lock);
        request->awaited = pe < 0 ? request->awaited : pe;
    }
    return request->awaited < 0;
}

static void describe(void *request, char *text, size_t size)
{
    snprintf(text, size, "PE %d to answer", ((struct request_of_host *)request)->awaited);
}

enum status read_back(const char *call, int channel, int pe)
{
    struct request_of_host request = {.channel = channel, .pe = pe};
    return wait_for_transfers(
        &(struct wait){call, WAKE_FOR_LIBRARY, is_read_back, describe, .argument = &request});
}

bool read_back_is_due_to(int channel, int pe)
{
    if (!read_back_is_due(channel))
        return false;
    struct shard *shard = shard_of(pe);
    lock_acquire(&shard->lock);
    const struct path *path = shard_find_path(shard, channel, pe);
    bool is_due = path && path->read_back.listed;
    lock_release(&shard->lock);
    return is_due;
}

bool read_back_note_get(int channel)
{
    if (!enabled)
        return false;
    struct shard *shard = shard_of(job.pe);
    lock_acquire(&shard->lock);
    path_mark_written(shard_path(shard, channel, job.pe));
    lock_release(&shard->lock);
    return true;
}

void engine_start_read_backs(void)
{
    enabled = true;
}

void engine_stop_read_backs(void)
{
    enabled = false;
    for (struct shard *shard = shards; shard < shards + shard_count; shard++) {
        lock_acquire(&shard->lock);
        for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
            while (shard->unread[channel])
                unlist(&shard->unread[channel]);
        lock_release(&shard->lock);
    }
}

enum status read_back_rings(const char *call)
{
    enum status status = STATUS_OK;
    for (int channel = CHANNEL_DEVICE; enabled && !status && channel < NET_MAX_CHANNELS; channel++)
        if (read_back_is_due(channel))
            status = read_back(call, channel, EVERY_PE);
    return status;
}
