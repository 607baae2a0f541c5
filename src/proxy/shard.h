// A shard of the engine: the links to every PE whose number modulo `shard_count` is its index, and
// the rings that feed them. It has one proxy thread, and one lock, whose holder never blocks and
// never calls CUDA. For the files of src/proxy, on proxies and host threads, and for src/diag.
#pragma once

#include <pthread.h>

#include "proxy/context.h"
#include "proxy/doorbell.h"
#include "proxy/lock.h"
#include "proxy/path.h"

#define MAX_SHARDS 16

enum proxy_state {
    PROXY_RUNNING,
    PROXY_STANDING_BY, // host threads are polling; it spins, and takes over when they stop
    PROXY_PARKED,      // host threads are polling; it sleeps, and checks on them every tick
    PROXY_ASLEEP       // until something arrives
};

struct shard {
    _Alignas(CACHE_LINE) struct lock lock;
    struct net_endpoint *endpoint;
    struct path **paths[NET_MAX_CHANNELS]; // each by PE, made on first use
    struct path *active;                   // those with work outstanding
    struct path *unread[NET_MAX_CHANNELS]; // those that are due to be read back (read_back.h)
    struct ring *rings;
    uint64_t ring_epochs[NET_MAX_CHANNELS]; // advanced by each fence command
    uint64_t quiet_clock;                   // advanced by each quiet that has to wait or read back
    unsigned wake_reasons;                  // what to signal the doorbell for after this turn
    bool halted;                            // the job has failed

    // The rest is also used without the lock.
    _Atomic bool has_rings;
    _Atomic bool rings_moved;      // since the proxy last looked
    _Atomic bool host_polled;      // likewise
    _Atomic uint64_t last_command; // when the proxy last saw a kernel at work
    _Alignas(CACHE_LINE) _Atomic enum proxy_state proxy_state;
    _Atomic bool wake_requested; // by proxy_wake
    int wakeup_fd;               // an eventfd (wakeup.h)
    int tick_fd;                 // a timerfd, which ends a parked proxy's tick
    _Atomic uint64_t tick_began; // when that was last set
    pthread_t proxy;
};

// What all shards share about a channel.
struct channel_state {
    _Alignas(CACHE_LINE) _Atomic uint64_t epoch; // advanced by each fence of a host thread
    _Atomic uint32_t active_paths;
    _Atomic uint32_t active_paths_on_node; // those whose PE is also reached by plain stores
    _Atomic uint32_t unread_paths;         // on the shards' `unread` lists
};

extern HIDDEN struct shard shards[MAX_SHARDS];
extern HIDDEN int shard_count;
extern HIDDEN struct channel_state channel_states[NET_MAX_CHANNELS];

static inline struct shard *shard_of(int pe)
{
    return likely(shard_count == 1) ? shards : &shards[pe % shard_count];
}

// Whether the PE is a node peer, whose shared segments this CPU also reaches by plain stores.
static inline bool is_on_node(int pe)
{
    return segments[SEGMENT_CONTROL].mapped[pe] != NULL;
}

void shard_open(struct shard *shard, struct net_endpoint *endpoint);
void shard_close(struct shard *shard);
// The shard's part of engine_halt. It takes the lock.
void shard_halt(struct shard *shard);

// The rest needs the lock.

// Returns the path if it has ever been used, and otherwise NULL.
static inline struct path *shard_find_path(const struct shard *shard, int channel, int pe)
{
    return likely(shard->paths[channel]) ? shard->paths[channel][pe] : NULL;
}

// The slow case of shard_path: opens the path if it is new, and adds it to the active list.
struct path *shard_activate_path(struct shard *shard, int channel, int pe);

// Returns the path, ready to be posted to.
static inline struct path *shard_path(struct shard *shard, int channel, int pe)
{
    struct path *path = shard_find_path(shard, channel, pe);
    return likely(path && path->active) ? path : shard_activate_path(shard, channel, pe);
}

enum progress_flags {
    PROGRESS_FLUSH = 1, // somebody waits, so send what the links have batched
    PROGRESS_WOKEN = 2  // the endpoint's epoll set is readable, or likely to be
};

// One turn of the engine: consumes the rings' commands, sends, polls the network, retires commands,
// and signals the doorbell. Returns whether anything happened. Acknowledgements of what arrives in
// this turn are left for the next, or for shard_prepare_to_sleep.
bool shard_progress(struct shard *shard, unsigned flags);

// Sends pending acknowledgements and arms the endpoint's events, before polling stops. Returns
// false if events will not be enough, so that the shard still has to be polled now and then.
bool shard_prepare_to_sleep(struct shard *shard);
