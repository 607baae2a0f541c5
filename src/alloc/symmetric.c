#include "alloc/symmetric.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "heap/keys.h"
#include "heap/shared.h"

struct peer_mapping {
    struct segment *segment;
    size_t reserve;
};

static void map_peer(int pe, int descriptor, void *argument)
{
    const struct peer_mapping *mapping = argument;
    mapping->segment->mapped[pe] = shared_map(descriptor, mapping->reserve);
}

void symmetric_map_peers(struct segment *segment, int descriptor, size_t reserve)
{
    if (!settings.direct)
        return;
    segment->mapped[job.pe] = segment->base;
    boot_share_descriptor(descriptor, map_peer, &(struct peer_mapping){segment, reserve});
}

void symmetric_unmap_peers(struct segment *segment, size_t reserve)
{
    for (int pe = 0; pe < job.n_pes; pe++) {
        if (segment->mapped[pe] && pe != job.pe)
            shared_unmap(segment->mapped[pe], reserve);
        segment->mapped[pe] = NULL;
    }
}

// The chunks that one step of growth adds.
struct growth {
    struct key_chunk *chunks;
    size_t count;
};

// A registered buffer can start at any address, though it is the same modulo 16 on every PE. The
// edges between its chunks still lie at aligned addresses, so that none cuts a word in two.
static struct growth plan_growth(const struct segment *segment, size_t extent)
{
    size_t start = segment_extent(segment);
    assert(extent >= start);
    size_t most = (extent - start) / KEY_CHUNK_BYTES + 2;
    struct growth growth = {must_allocate(most, sizeof(*growth.chunks)), 0};
    while (start < extent) {
        size_t edge = start + KEY_CHUNK_BYTES - (uintptr_t)(segment->base + start) % 16;
        growth.chunks[growth.count] =
            (struct key_chunk){.start = start, .end = min_size(edge, extent)};
        start = growth.chunks[growth.count++].end;
    }
    return growth;
}

static bool register_chunks(const struct segment *segment, struct growth growth,
                            dmabuf_exporter *export_dmabuf, struct net_reason *why)
{
    if ((segment->keys ? segment->keys->count : 0) + growth.count > KEY_MAX_CHUNKS)
        return net_refuse(why, "a segment holds at most %d chunks of 1 GiB", KEY_MAX_CHUNKS);
    for (struct key_chunk *chunk = growth.chunks; chunk < growth.chunks + growth.count; chunk++) {
        struct net_memory memory = {.base = segment->base + chunk->start,
                                    .length = chunk->end - chunk->start,
                                    .device = segment->device,
                                    .dmabuf = -1};
        if (export_dmabuf)
            export_dmabuf(&memory);
        chunk->region = net.transport->register_memory(&memory, why);
        if (memory.dmabuf >= 0)
            close(memory.dmabuf);
        if (!chunk->region)
            return false;
    }
    return true;
}

// Keeps the chunks and makes them usable, or undoes their registration.
static bool commit_or_undo(struct segment *segment, struct growth growth, bool keep)
{
    if (keep && !segment->keys)
        segment->keys = must_allocate(1, sizeof(*segment->keys));
    for (struct key_chunk *chunk = growth.chunks; chunk < growth.chunks + growth.count; chunk++) {
        if (keep) {
            key_table_append(segment->keys, *chunk);
            segment_set_extent(segment, chunk->end);
        } else if (chunk->region) {
            net.transport->deregister_memory(chunk->region);
        }
    }
    free(growth.chunks);
    return keep;
}

bool symmetric_agree(bool succeeded, struct net_reason *why)
{
    if (boot_all(succeeded))
        return true;
    if (job_has_failed())
        return net_refuse(why, "the job has failed");
    if (succeeded)
        why->text[0] = '\0';
    struct net_reason *reasons = boot_gather(why, sizeof(*why));
    int pe = 0;
    while (pe < job.n_pes - 1 && !reasons[pe].text[0])
        pe++;
    if (succeeded)
        net_refuse(why, "on PE %d, %.480s", pe, reasons[pe].text);
    free(reasons);
    return false;
}

static void exchange_keys(struct growth growth)
{
    size_t n_pes = (size_t)job.n_pes;
    struct net_key *all = must_allocate((n_pes + 1) * growth.count, sizeof(*all));
    struct net_key *mine = all + n_pes * growth.count;
    for (size_t i = 0; i < growth.count; i++)
        mine[i] = growth.chunks[i].region->key;
    boot_allgather(mine, growth.count * sizeof(*mine), all);
    for (size_t i = 0; i < growth.count; i++) {
        growth.chunks[i].keys = must_allocate(n_pes, sizeof(*all));
        for (size_t pe = 0; pe < n_pes; pe++)
            growth.chunks[i].keys[pe] = all[pe * growth.count + i];
    }
    free(all);
}

bool symmetric_extend(struct segment *segment, size_t extent, dmabuf_exporter *export_dmabuf,
                      struct net_reason *why)
{
    assert(!segment->local_only);
    if (segment->relayed) {
        segment_set_extent(segment, extent);
        return true;
    }
    struct growth growth = plan_growth(segment, extent);
    bool registered = !job_has_failed() && register_chunks(segment, growth, export_dmabuf, why);
    bool everywhere = symmetric_agree(registered, why);
    if (everywhere)
        exchange_keys(growth);
    return commit_or_undo(segment, growth, everywhere);
}

bool symmetric_extend_local(struct segment *segment, size_t extent, dmabuf_exporter *export_dmabuf,
                            struct net_reason *why)
{
    struct growth growth = plan_growth(segment, extent);
    return commit_or_undo(segment, growth, register_chunks(segment, growth, export_dmabuf, why));
}
