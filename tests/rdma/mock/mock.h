// A libibverbs for tests, with InfiniBand or RoCE NICs that join the queue pairs of one process. It
// has what Soft-RoCE lacks, and ends the process when a caller breaks a rule of the verbs.
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#define MOCK_NICS 16 // at most
#define MOCK_PKEYS 4
#define MOCK_ROUTES 64
#define MOCK_BOND_MEMBERS 2

// Whose NICs they are. FERRY_TEST_MOCK_VENDOR may hold one of these numbers.
enum mock_vendor {
    MOCK_MELLANOX = 0x02c9,
    // As bnxt_re in some releases of rdma-core: a fetch-add adds a stale value, inline data is
    // garbled, and a queue pair that fails while it has a shared receive queue ends the process.
    MOCK_BROADCOM = 0x14e4,
    // These have no shared receive queues.
    MOCK_INTEL = 0x8086,
    MOCK_MICROSOFT = 0x1414
};

struct mock_verbs {
    // What a test may change about the NICs.
    int n_nics;
    enum mock_vendor vendor;
    // A NIC reaches only those of its own network. Each network numbers its LIDs from 1, and all
    // have the default subnet prefix.
    int network[MOCK_NICS];
    bool loses_silently;   // work that reaches nobody never completes
    bool routes_ipv4_only; // so link-local GIDs reach nobody
    uint16_t manager_lid[MOCK_NICS];
    uint16_t pkeys[MOCK_PKEYS];
    enum ibv_port_state port_state;
    bool needs_grh;
    bool is_ethernet;   // with no GID but a link-local one
    bool has_addresses; // and, on Ethernet, NIC n has 10.0.n.1 too
    bool has_roce_v1;   // the link-local GID is of that version, and not of version 2
    const char *sysfs;  // unless NULL, has a folder for each NIC, by its name
    uint32_t max_inline;
    int dmabuf_error;                     // an errno for ibv_reg_dmabuf_mr, or 0
    int registration_error;               // likewise for ibv_reg_mr
    int relaxed_error;                    // likewise for a registration with relaxed ordering
    enum ibv_wc_status completion_status; // of every work request from now on
    bool slow_bus[MOCK_NICS]; // a write is acknowledged, but lands only when other work follows it
    void (*on_landing)(void); // unless NULL, called when a write has reached memory
    // Unless NULL, stands for the kernel's search for the neighbour in a move to RTR, which blocks
    // the caller for up to a second. Returns 0 or an errno.
    int (*resolve)(void);
    // Unless NULL, decides whether a call from `site` fails, and then sets errno.
    bool (*refuses)(const char *function, const void *site);

    // What they have seen.
    struct ibv_qp_attr initial, receiving, sending; // the last moves to INIT, RTR and RTS
    uint64_t dmabuf_offset;
    int unacknowledged_events;
    struct mock_counts {
        long by_dmabuf, by_address;
        long doorbells, requests, signalled, inlined;
        long reads[MOCK_NICS], writes[MOCK_NICS];
        long relaxed_regions, relaxed_bytes;
        long pairs_used;                   // that have had work
        long by_member[MOCK_BOND_MEMBERS]; // requests, were each NIC a bond
        int n_routes;                      // moves to RTR, of which the first are kept
        struct mock_route {
            int from, to; // NICs. `to` is -1 unless a GID names it
            uint32_t flow_label;
        } routes[MOCK_ROUTES];
    } counts;
};

extern struct mock_verbs mock_verbs;

// Raises an asynchronous event on the NIC, as it was last opened.
void mock_raise(int nic, enum ibv_event_type type);
