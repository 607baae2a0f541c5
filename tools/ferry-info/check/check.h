// The parts of --check. All run on the main thread, after boot_start.
//
//   check.c    runs the steps, and reports the pairs that fail
//   links.c    this PE's links to the PEs of other nodes, and how it waits for them
//   probe.c    tests all of those links at once
//   measure.c  times each pair that works, in rounds
//   network.c  what it times between nodes
//   node.c     what it times within a node
//   table.c    prints the figures and their summary
//
// They drive the transport themselves, because the engine would end the job at the first link that
// fails.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "boot/boot.h"

// Beyond this many, a PE's failures are only counted. It gives the cause of the first few.
#define MAX_NAMED 256
#define MAX_CAUSES 4
#define MAX_RAILS 16

// What each PE tells PE 0 about itself.
struct pe_result {
    char host[64];
    bool has_core;
    int failures;
    int peers[MAX_NAMED];
    char causes[MAX_CAUSES][320];
    char rails[MAX_RAILS][64]; // the names of all that its links use
};

// A positive number to three digits: 1000 × exponent + mantissa. A larger number has a larger code,
// and there are so few codes that counting each gives a median. 0 stands for none.
typedef uint16_t figure;
#define FIGURE_CODES 18000

static inline figure figure_of(uint64_t value)
{
    unsigned exponent = 0;
    for (; value >= 1000; value /= 10)
        exponent++;
    return (figure)(1000 * exponent + (value ? (unsigned)value : 1));
}

static inline uint64_t figure_value(figure code)
{
    uint64_t value = code % 1000;
    for (int exponent = code / 1000; exponent > 0; exponent--)
        value *= 10;
    return value;
}

// What one PE has measured towards another. All is 0 if the pair failed.
struct figures {
    figure latency;   // a round trip, in nanoseconds
    figure bandwidth; // bytes per second
    uint16_t rails;   // bit i stands for rails[i] of the sender's pe_result
};

static inline bool on_same_node(int pe, int other)
{
    return job.node_of[pe] == job.node_of[other];
}

// Records that this PE cannot use a peer. Only the first cause for each counts.
void fail_peer(int peer, const char *cause);
bool peer_has_failed(int peer);

// These two are collective, and come between links_open and links_close.
void probe_links(void);
// Returns the figures from each PE to this one, for the caller to free. Fills in `own->rails`.
struct figures *measure_pairs(struct pe_result *own);

// Collective. PE 0 adds the list of pairs to the report.
void table_report_pairs(const struct pe_result *all, const struct figures *incoming);
// For PE 0, after that.
void table_report_summary(const struct pe_result *all);
