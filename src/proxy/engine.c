// The engine's start and end.
#include "proxy/engine.h"

#include <assert.h>

#include "base/failure.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/topology.h"
#include "net/node/node.h"
#include "proxy/halt.h"
#include "proxy/proxy.h"

static struct net_endpoint *endpoints[MAX_SHARDS];

void engine_start(void)
{
    shard_count = (int)settings.proxies;
    assert(shard_count >= 1 && shard_count <= MAX_SHARDS);
    node_open_endpoints(endpoints, shard_count, am_serve);
    memset(channel_states, 0, sizeof(channel_states));
    for (int i = 0; i < shard_count; i++) {
        shard_open(&shards[i], endpoints[i]);
        node_offer_memory(endpoints[i], segments[SEGMENT_STATIC].base);
    }
    proxies_start();
    halt_arm();
}

void engine_stop(void)
{
    // Until every PE is here, some may still need this one's proxies to acknowledge.
    net.closing = true;
    if (!job_has_failed())
        boot_barrier();
    halt_disarm();
    proxies_stop();
    for (int i = 0; i < shard_count; i++)
        shard_close(&shards[i]);
    node_close_endpoints(endpoints, shard_count);
    shard_count = 0;
}

void engine_move_proxies(int numa_node)
{
    for (int i = 0; i < shard_count; i++)
        topology_move_thread(shards[i].proxy, numa_node);
}

void engine_destroy_segment(struct segment *segment)
{
    segment->extent = 0;
    // A thread that still saw the old extent holds a shard's lock, so wait for each lock once.
    for (int i = 0; i < shard_count; i++) {
        lock_acquire(&shards[i].lock);
        lock_release(&shards[i].lock);
    }
    segment_destroy(segment);
}
