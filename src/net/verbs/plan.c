#include "net/verbs/plan.h"

#include <assert.h>
#include <string.h>

bool gid_is_ipv4(const uint8_t gid[16])
{
    static const uint8_t mapped[12] = {[10] = 0xff, [11] = 0xff};
    return memcmp(gid, mapped, sizeof(mapped)) == 0;
}

bool addresses_share_subnet(const struct verbs_address *a, const struct verbs_address *b)
{
    size_t bits = min_size(min_size(a->prefix_bits, b->prefix_bits), 128);
    size_t bytes = bits / 8;
    return a->manager_lid == b->manager_lid && memcmp(a->gid, b->gid, bytes) == 0 &&
           (bits % 8 == 0 || (a->gid[bytes] ^ b->gid[bytes]) >> (8 - bits % 8) == 0);
}

bool addresses_share_ip_subnet(const struct verbs_address *a, const struct verbs_address *b)
{
    return a->lid == 0 && a->prefix_bits > 0 && b->prefix_bits > 0 && addresses_share_subnet(a, b);
}

bool addresses_are_neighbours(const struct verbs_address *a, const struct verbs_address *b)
{
    return addresses_share_ip_subnet(a, b) && !((a->flags | b->flags) & ADDRESS_SPANS_RAILS);
}

bool addresses_share_partition(const struct verbs_address *a, const struct verbs_address *b)
{
    return a->lid == 0 ||
           (!((a->pkey ^ b->pkey) & PKEY_PARTITION) && (a->pkey | b->pkey) & PKEY_FULL_MEMBER);
}

// What holds between the ports of one machine is taken to hold between machines.
static bool rails_are_apart(const struct verbs_address *a, const struct verbs_address *b)
{
    return (a->cut_off >> b->position | b->cut_off >> a->position) & 1;
}

bool addresses_can_talk(const struct verbs_address *a, const struct verbs_address *b)
{
    if (gid_is_ipv4(a->gid) != gid_is_ipv4(b->gid) || !addresses_share_partition(a, b))
        return false;
    return addresses_are_neighbours(a, b) ||
           (!rails_are_apart(a, b) &&
            (addresses_share_subnet(a, b) || (a->flags & b->flags & ADDRESS_ROUTED)));
}

static bool is_ipv6_link_local(const uint8_t gid[16])
{
    return gid[0] == 0xfe && (gid[1] & 0xc0) == 0x80;
}

// Higher is better, and 0 is unusable. Every port that is up has a link-local entry, configured or
// not, so such an entry does not show that the port can reach anything.
static int gid_score(const struct verbs_gid *entry)
{
    static const uint8_t unset[16];
    const uint8_t *raw = entry->raw;
    bool ipv4 = gid_is_ipv4(raw);
    bool link_local = ipv4 ? raw[12] == 169 && raw[13] == 254 : is_ipv6_link_local(raw);
    if (link_local || memcmp(raw, unset, sizeof(unset)) == 0)
        return 0;
    return 1 + 4 * entry->version2 + 2 * (entry->prefix_bits > 0) + ipv4;
}

const struct verbs_gid *plan_gid(const struct verbs_gid *entries, int count)
{
    const struct verbs_gid *best = NULL;
    for (const struct verbs_gid *entry = entries; entry < entries + count; entry++)
        if (gid_score(entry) > (best ? gid_score(best) : 0))
            best = entry;
    return best;
}

// Version 2 finds its neighbours by IPv6, so its interface needs the address. Version 1 has the MAC
// address in the GID.
const struct verbs_gid *plan_link_local_gid(const struct verbs_gid *entries, int count,
                                            unsigned interface_index)
{
    const struct verbs_gid *version1 = NULL;
    for (const struct verbs_gid *entry = entries; entry < entries + count; entry++) {
        if (entry->interface_index != interface_index || !is_ipv6_link_local(entry->raw))
            continue;
        if (entry->version2 && entry->prefix_bits > 0)
            return entry;
        if (!entry->version2 && !version1)
            version1 = entry;
    }
    return version1;
}

// Higher is better. Ethernet beside InfiniBand, or a slower port, is for storage or management.
static long port_score(const struct verbs_port *port)
{
    return (port->ethernet ? 0 : 1L << 30) + 2L * port->gigabits + gid_is_ipv4(port->address.gid);
}

int plan_keep_best_ports(struct verbs_port *ports, int count)
{
    long best = 0;
    for (int i = 0; i < count; i++)
        if (port_score(&ports[i]) > best)
            best = port_score(&ports[i]);
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (port_score(&ports[i]) == best)
            ports[kept++] = ports[i];
    return kept;
}

static bool is_reached(const struct verbs_port *ports, int port, const int *picked, int n_picked)
{
    for (int i = 0; i < n_picked; i++)
        if (picked[i] == port ||
            addresses_can_talk(&ports[picked[i]].address, &ports[port].address))
            return true;
    return false;
}

int plan_add_spare_ports(const struct verbs_port *ports, int count, int picked[VERBS_MAX_NICS],
                         int n_picked)
{
    assert(n_picked <= VERBS_MAX_NICS);
    for (int port = 0; port < count; port++) {
        if (is_reached(ports, port, picked, n_picked))
            continue;
        if (n_picked == VERBS_MAX_NICS)
            return -1;
        picked[n_picked++] = port;
    }
    return n_picked;
}

// Ports that follow one another are usually on one card or PCI switch, so each GPU keeps a near
// one.
int plan_thin_out_ports(struct verbs_port *ports, int count)
{
    assert(count > VERBS_MAX_NICS);
    for (int i = 0; i < VERBS_MAX_NICS; i++)
        ports[i] = ports[i * count / VERBS_MAX_NICS];
    return VERBS_MAX_NICS;
}

int plan_qps_per_port(const struct verbs_side *side, int wanted)
{
    return (int)min_size((size_t)wanted,
                         min_size(RDMA_MAX_LANES / side->n_rails, VERBS_MAX_QPS / side->n_nics));
}

// For each port of each side, the other side's port that it connects to, or -1. Side 0 is the one
// that `leads`.
struct pairing {
    const struct verbs_side *side[2];
    int partner[2][VERBS_MAX_NICS];
};

typedef bool address_test(const struct verbs_address *a, const struct verbs_address *b);

// Pairs a port of one side with the first free one, of the other's first `among`, that passes.
static bool pair_port(struct pairing *pairing, int side, int port, int among, address_test *test)
{
    const struct verbs_address *address = &pairing->side[side]->addresses[port];
    for (int other = 0; pairing->partner[side][port] < 0 && other < among; other++) {
        if (pairing->partner[!side][other] < 0 &&
            test(address, &pairing->side[!side]->addresses[other])) {
            pairing->partner[side][port] = other;
            pairing->partner[!side][other] = port;
        }
    }
    return pairing->partner[side][port] >= 0;
}

// Where rails are apart, a shared subnet is surer than a position.
static bool share_separate_rail(const struct verbs_address *a, const struct verbs_address *b)
{
    return (a->cut_off || b->cut_off) && addresses_are_neighbours(a, b);
}

static bool pair_first_port(struct pairing *pairing, int side)
{
    int among = pairing->side[!side]->n_nics;
    return pair_port(pairing, side, 0, among, share_separate_rail) ||
           pair_port(pairing, side, 0, among, addresses_can_talk);
}

static void pair_first_ports(struct pairing *pairing)
{
    memset(pairing->partner, -1, sizeof(pairing->partner));
    if (pair_first_port(pairing, 0) && pair_first_port(pairing, 1))
        return;
    // By their addresses no two ports can talk, but there may still be a route: try the first ones.
    memset(pairing->partner, -1, sizeof(pairing->partner));
    pairing->partner[0][0] = pairing->partner[1][0] = 0;
}

static void pair_other_rails(struct pairing *pairing, address_test *test)
{
    for (int port = 0; port < pairing->side[0]->n_rails; port++)
        pair_port(pairing, 0, port, pairing->side[1]->n_rails, test);
}

struct verbs_plan plan_link(const struct verbs_side *own, const struct verbs_side *peer, bool leads)
{
    struct pairing pairing = {.side = {leads ? own : peer, leads ? peer : own}};
    pair_first_ports(&pairing);
    pair_other_rails(&pairing, addresses_are_neighbours);
    pair_other_rails(&pairing, addresses_can_talk);

    struct verbs_plan plan = {0};
    memcpy(plan.partner, pairing.partner[!leads], sizeof(plan.partner));
    const int *partner_of_peer = pairing.partner[leads];
    for (int rail = 0; rail < peer->n_rails; rail++)
        if (partner_of_peer[rail] >= 0 && (rail == 0 || partner_of_peer[rail] < own->n_rails))
            plan.sender[plan.n_rails++] = partner_of_peer[rail];
    return plan;
}
