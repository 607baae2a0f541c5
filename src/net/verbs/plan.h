// The decisions of the verbs transport: which GID, which ports, and which of two PEs' ports connect
// to each other. These are pure functions, so that tests need no device. The transport calls them
// as it starts, and plan_link as a link connects.
#pragma once

#include <net/if.h>
#include <stdbool.h>
#include <stdint.h>

#include "net/rdma/locality.h"
#include "net/rdma/rdma.h"

// The most ports that a PE opens.
#define VERBS_MAX_NICS 8
// The most queue pairs that a link makes.
#define VERBS_MAX_QPS 32

// A partition key is a partition's number, and a bit for its full members.
#define PKEY_PARTITION 0x7fff
#define PKEY_FULL_MEMBER 0x8000

enum address_flag {
    ADDRESS_ROUTED = 1,     // its interface has a gateway, so other subnets are within reach
    ADDRESS_NEEDS_GRH = 2,  // packets to it carry its GID
    ADDRESS_SPANS_RAILS = 4 // its subnet has ports that it must not send to
};

// A port as its peers see it.
struct verbs_address {
    uint8_t gid[16];
    uint64_t cut_off; // bit n: it does not reach its machine's port at position n
    uint16_t lid;
    uint16_t manager_lid; // the subnet manager's
    uint16_t pkey;
    uint8_t position; // among its machine's ports. Those at one position are taken to be one rail
    uint8_t prefix_bits; // of the GID, that name its subnet
    uint8_t mtu;         // an enum ibv_mtu
    uint8_t reads;       // reads and atomics that it can have in flight, in each role
    uint8_t flags;
};

// An entry of a RoCE port's table.
struct verbs_gid {
    uint8_t raw[16];
    int index;
    bool version2;
    int prefix_bits; // 0 unless an interface of this network namespace has the address
    unsigned interface_index;
    char interface[IF_NAMESIZE];
};

// A port that is up and has an address.
struct verbs_port {
    struct locality_nic location;
    struct ibv_device *device;
    uint8_t number;
    bool ethernet;
    int gigabits;
    int gid_index;
    uint16_t pkey_index;
    int bond_members;
    struct verbs_address address;
    bool has_link_local;
    struct verbs_gid link_local; // for probes
};

// A PE's open ports. Peers reach its memory through the first `n_rails`, and send all atomics and
// active messages to the very first. The rest are spares, for peers that those cannot reach.
struct verbs_side {
    uint8_t n_nics, n_rails;
    uint8_t qps_per_port; // of each link
    struct verbs_address addresses[VERBS_MAX_NICS];
};

struct verbs_plan {
    int partner[VERBS_MAX_NICS]; // for each port of this side, the peer's that it connects to, or
                                 // -1
    int n_rails;
    int sender[RDMA_MAX_RAILS]; // by rail: this side's port; rail 0 goes to the peer's first port
};

bool gid_is_ipv4(const uint8_t gid[16]);
bool addresses_share_subnet(const struct verbs_address *a, const struct verbs_address *b);
// Whether they are RoCE ports that are known to be on one subnet.
bool addresses_share_ip_subnet(const struct verbs_address *a, const struct verbs_address *b);
// Whether that subnet is also one network.
bool addresses_are_neighbours(const struct verbs_address *a, const struct verbs_address *b);
bool addresses_share_partition(const struct verbs_address *a, const struct verbs_address *b);
bool addresses_can_talk(const struct verbs_address *a, const struct verbs_address *b);

// Returns the best entry, or NULL if none is of use.
const struct verbs_gid *plan_gid(const struct verbs_gid *entries, int count);
// Likewise among the interface's link-local entries.
const struct verbs_gid *plan_link_local_gid(const struct verbs_gid *entries, int count,
                                            unsigned interface_index);

// Keeps only the ports of the best kind, in their order, and returns how many.
int plan_keep_best_ports(struct verbs_port *ports, int count);

// `picked` holds the rails. Adds a port for each network that they cannot reach, and returns the
// new count, or -1 if that would be too many.
int plan_add_spare_ports(const struct verbs_port *ports, int count, int picked[VERBS_MAX_NICS],
                         int n_picked);
// For that case: keeps as many ports as a PE can open, the same for every PE, and returns how many.
int plan_thin_out_ports(struct verbs_port *ports, int count);

// `wanted` queue pairs, or as many as a link can have on each of these ports.
int plan_qps_per_port(const struct verbs_side *side, int wanted);

// The two ends of a link get matching plans, if just one of them says that it `leads`.
struct verbs_plan plan_link(const struct verbs_side *own, const struct verbs_side *peer,
                            bool leads);
