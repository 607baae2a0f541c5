// Times each ordered pair of PEs. In a round every PE has at most one partner, and there are about
// as many rounds as PEs. A round has four turns, which all PEs take together: the latency from each
// pair's lower PE and from its higher, and then the bandwidth from each. So no latency is measured
// beside bulk traffic. Wire-up's exchanges end the turns, as they work whichever links do not.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "check.h"
#include "links.h"
#include "medium.h"

#define MOST_ROUND_TRIPS 201
#define FEWEST_ROUND_TRIPS 3
// The first burst is short, so that even a very slow link is soon done with it.
#define FIRST_BURST_BYTES ((size_t)4 << 10)
// A burst should last many round trips, since it ends with one in which nothing is sent.
#define ROUND_TRIPS_PER_BURST 8
#define LONGEST_BURST (100 * MILLISECOND)
// A burst too short to cover the rails counts only if it takes longer than a wait for a core.
#define SLOW_SHORT_BURST (30 * MILLISECOND)

// Circle method: the PEs below `rounds`, which is odd, pair up so that their sum is the round's
// number. That leaves one over, who gets the last PE if there is one. Returns -1 for no partner.
static int partner_in_round(int pe, int round, int rounds)
{
    if (pe == rounds)
        return (round % 2 ? round + rounds : round) / 2;
    int partner = (round - pe + rounds) % rounds;
    return partner != pe ? partner : rounds < job.n_pes ? rounds : -1;
}

static const struct medium *medium_to(int peer)
{
    return on_same_node(job.pe, peer) ? &node_medium : &network_medium;
}

// How long one sample should last. A larger job takes shorter ones.
static uint64_t sample_time(void)
{
    uint64_t share = 200 * MILLISECOND / (unsigned)job.n_pes;
    return max_size(2 * MILLISECOND, min_size(share, 10 * MILLISECOND));
}

static int compare_times(const void *left, const void *right)
{
    const uint64_t *a = left;
    const uint64_t *b = right;
    return (*a > *b) - (*a < *b);
}

static uint64_t median_round_trip(int peer)
{
    const struct medium *medium = medium_to(peer);
    uint64_t times[MOST_ROUND_TRIPS];
    size_t count = 0;
    medium->round_trip(peer); // the peer may not have begun its turn
    for (uint64_t spent = 0; !peer_has_failed(peer) && count < MOST_ROUND_TRIPS &&
                             (count < FEWEST_ROUND_TRIPS || spent < sample_time());
         spent += times[count++]) {
        uint64_t began = clock_now();
        medium->round_trip(peer);
        times[count] = clock_now() - began;
    }
    qsort(times, count, sizeof *times, compare_times);
    return count ? times[count / 2] : 0;
}

static uint64_t burst_time(size_t bytes, uint64_t round_trip)
{
    return max_size(bytes < BULK_BYTES ? SLOW_SHORT_BURST : sample_time(),
                    min_size(ROUND_TRIPS_PER_BURST * round_trip, LONGEST_BURST));
}

// Doubles a burst of writes until it lasts long enough twice in a row, and takes the quicker of the
// two. So one hiccup makes no pair look slow, and a slow link gets little data.
static uint64_t best_bandwidth(int peer, uint64_t round_trip)
{
    const struct medium *medium = medium_to(peer);
    size_t bytes = FIRST_BURST_BYTES;
    uint64_t quickest = UINT64_MAX;
    for (int long_ones = 0; long_ones < 2 && !peer_has_failed(peer);) {
        uint64_t began = clock_now();
        medium->write(peer, bytes);
        quickest = min_size(quickest, clock_now() - began);
        long_ones++;
        if (quickest < burst_time(bytes, round_trip)) {
            bytes *= 2;
            quickest = UINT64_MAX;
            long_ones = 0;
        }
    }
    if (!peer_has_failed(peer) && !medium->verify(peer, min_size(bytes, BULK_BYTES)))
        fail_peer(peer, "long writes arrived changed");
    if (peer_has_failed(peer))
        return 0;
    return (uint64_t)((double)bytes * (double)SECOND / (double)quickest);
}

// Returns the rail's bit, and adds its name if that is new.
static uint16_t rail_bit(struct pe_result *own, const char *name)
{
    for (int i = 0; i < MAX_RAILS; i++) {
        if (!*own->rails[i])
            snprintf(own->rails[i], sizeof own->rails[i], "%s", name);
        if (strncmp(own->rails[i], name, sizeof own->rails[i] - 1) == 0)
            return (uint16_t)(1U << i);
    }
    return 0;
}

static uint16_t rails_to(int peer, struct pe_result *own)
{
    char names[sizeof own->rails];
    uint16_t rails = 0;
    if (on_same_node(job.pe, peer))
        return 0;
    net.transport->describe_link(links_to(peer), names, sizeof names);
    char *rest;
    for (char *name = strtok_r(names, ", ", &rest); name; name = strtok_r(NULL, ", ", &rest))
        rails |= rail_bit(own, name);
    return rails;
}

static struct figures measure_rest(int peer, uint64_t round_trip, struct pe_result *own)
{
    uint64_t bandwidth = best_bandwidth(peer, round_trip);
    if (peer_has_failed(peer))
        return (struct figures){0};
    return (struct figures){figure_of(round_trip), figure_of(bandwidth), rails_to(peer, own)};
}

// Turn 0 is the lower PE's.
static bool is_turn_of(int pe, int other, int turn)
{
    return pe >= 0 && other >= 0 && (pe > other) == turn;
}

static uint64_t take_latency_turns(int peer)
{
    uint64_t round_trip = 0;
    for (int turn = 0; turn < 2; turn++) {
        if (is_turn_of(job.pe, peer, turn) && !peer_has_failed(peer))
            round_trip = median_round_trip(peer);
        bool serves = is_turn_of(peer, job.pe, turn);
        links_allgather(NULL, 0, NULL, serves ? medium_to(peer)->serve_round_trips : links_sleep);
    }
    return round_trip;
}

static void run_round(int peer, struct pe_result *own, struct figures *incoming,
                      struct figures *scratch)
{
    uint64_t round_trip = take_latency_turns(peer);
    for (int turn = 0; turn < 2; turn++) {
        struct figures mine = {0};
        if (is_turn_of(job.pe, peer, turn))
            mine = measure_rest(peer, round_trip, own);
        bool serves = is_turn_of(peer, job.pe, turn);
        links_allgather(&mine, sizeof mine, scratch,
                        serves ? medium_to(peer)->serve_writes : links_sleep);
        if (serves)
            incoming[peer] = scratch[peer];
    }
}

struct figures *measure_pairs(struct pe_result *own)
{
    struct figures *incoming = must_allocate((size_t)job.n_pes, sizeof *incoming);
    struct figures *scratch = must_allocate((size_t)job.n_pes, sizeof *scratch);
    int rounds = (job.n_pes - 1) | 1;
    for (int round = 0; round < rounds; round++) {
        int peer = partner_in_round(job.pe, round, rounds);
        assert(peer < 0 || partner_in_round(peer, round, rounds) == job.pe);
        run_round(peer, own, incoming, scratch);
    }
    free(scratch);
    return incoming;
}
