// Wire-up: finds out who is in the job and where each PE is, and gives higher layers slow
// collective exchanges for their own set-up. It needs no transport, as it runs over sockets of its
// own.
//
// src/runtime starts and stops it. All of this is called on the program's thread, one call at a
// time, unless its comment says otherwise.
//
//   join.c        finds the job and this PE's number, from a unique ID or through PMIx
//   rendezvous.c  connects the PEs as a tree of sockets
//   tree.c        runs the exchanges over that tree
//   wait.c        waits on its sockets, until the job fails or the thread gives up
//   monitor.c     watches the same neighbours, so that one PE's failure ends the job on all
//   layout.c      groups the PEs into nodes and machines
//   share.c       passes descriptors between the PEs of a node
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/log.h"
#include "socket/key.h"

#define JOB_MAX_PES (1 << 24)

// A machine is one kernel and network namespace. A node is a set of PEs that share memory: a
// machine, unless FERRY_NODE divides it or FERRY_DIRECT=0 makes each PE a node of its own.
struct job {
    int pe;
    int n_pes; // 0 until boot_connect

    int n_nodes;        // numbered in the order of their lowest PEs
    const int *node_of; // by PE
    int local_rank;     // this PE's index in local_pes
    int n_local;
    const int *local_pes; // the PEs of this node, ascending

    int n_machines;
    const int *machine_of; // by PE
    int machine_pes;       // PEs on this machine
    int machine_cpus;      // CPUs in the union of their affinity masks
    int own_cpus;          // CPUs in this PE's mask
    int own_cores;         // its share of those and of its cgroup's quota, rounded down

    struct key secret; // for links: derived from the unique ID's at each start, alike on all PEs
};

extern HIDDEN struct job job;

// Joins the job through PMIx or a unique ID, or runs as one PE. Fills `job`, and checks that all
// PEs agree on the build and on the settings that must match. May be called again after boot_stop.
// The settings have to be loaded first. An error fails the job, and boot_stop then undoes the rest.
void boot_start(const char *call);
// The first part of boot_start, for a caller that needs the failure monitor during the rest. Of
// `job`, it fills only `pe` and `n_pes`.
void boot_connect(const char *call);

// Collective, and a barrier. From boot_start until this, the death of any PE ends the job on all,
// and so does an exit with a status other than 0. An exit with 0 waits until every PE stops or
// exits. A failed job waits for nobody. `job` keeps its counts afterwards, but not its tables.
void boot_stop(void);

// For any thread that has lost its link to a peer. Waits a second, in which the failure monitor may
// learn that a PE has died or ended the job. The monitor then ends the process with that better
// message. Otherwise this returns.
void boot_await_first_cause(void);

#define BOOT_UNIQUE_ID_BYTES 512

// Makes the text of a unique ID for a job whose PE 0 is this process. Without a listener for
// it, the job fails and this returns false.
bool boot_create_unique_id(const char *call, char id[BOOT_UNIQUE_ID_BYTES]);
// Has the next boot_start join that job. Returns NULL, or what is wrong with the ID.
const char *boot_use_unique_id(const char *id, int pe, int n_pes);

// The exchanges below are collective, and block without running the engine. They fail the job on an
// error, and at the thread's timeout or interrupt. In a failed job they return at once, with
// results that are harmless to go on with, so a caller need check only once, at its end.

// `all` receives n_pes items of `size` bytes, by PE. In a failed job each is `mine`.
void boot_allgather(const void *mine, size_t size, void *all);

// The same into a new array, for the caller to free.
static inline void *boot_gather(const void *mine, size_t size)
{
    void *all = must_allocate((size_t)job.n_pes, size);
    boot_allgather(mine, size, all);
    return all;
}

void boot_barrier(void);
// Whether every PE passed true, or the same bytes. In a failed job they are false.
bool boot_all(bool mine);
bool boot_all_same(const void *mine, size_t size);

#define NODE_MESSAGE_DESCRIPTORS 16

// What a PE hands to the other PEs of its node.
struct node_message {
    void *bytes;
    size_t size; // the same on each PE, and at most a few KiB
    int count;
    int descriptors[NODE_MESSAGE_DESCRIPTORS];
};

typedef void node_message_taker(int pe, const struct node_message *message, void *argument);

// Collective over the node. Calls `take` once for each other local PE, with a copy of that PE's
// message, whose descriptors are closed when `take` returns. A failed job leaves some out.
void boot_share_message(const struct node_message *mine, node_message_taker *take, void *argument);
// Closes its descriptors.
void node_message_close(struct node_message *message);

typedef void descriptor_taker(int pe, int descriptor, void *argument);

// The same for one descriptor, or -1 for none.
void boot_share_descriptor(int mine, descriptor_taker *take, void *argument);

// Collective over the node, at the cost of one message for each PE. Returns the descriptor that the
// node's first PE passed, for the caller to close, or in a failed job -1. An exchange over the job
// has to come before the next over the node, as the first PE may still be sending.
int boot_descriptor_of_first(int mine);

// For hang reports, from any thread: how long this PE has been in one of the exchanges, or 0.
uint64_t boot_exchange_age(void);
