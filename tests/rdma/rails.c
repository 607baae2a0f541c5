// Checks which ports two PEs connect, on fabrics whose rails do and do not reach one another. PE n
// is nearest to NIC n. The mock carries nothing between processes, so these look at the routes.
#include <errno.h>

#include "on_mock.h"

#define PORTS 4

static struct net_link *connect_pes(void)
{
    struct net_link *link = start();
    polling_barrier();
    CHECK(!loss[0]);
    return link;
}

static void separate_networks(int count)
{
    mock_verbs.n_nics = PORTS;
    for (int nic = 0; nic < PORTS; nic++)
        mock_verbs.network[nic] = nic % count;
}

// Each PE enters the other's network from its own machine, and names the port there by its GID.
static void check_keeps_to_rails(int n_open)
{
    struct net_link *link = connect_pes();
    CHECK_EQUAL(mock_verbs.counts.n_routes, 2);
    for (int i = 0; i < 2; i++)
        CHECK_EQUAL(mock_verbs.counts.routes[i].to, mock_verbs.counts.routes[i].from);
    check_rails(link, 1, job.pe == 0 ? "mock1:1" : "mock0:1");

    net.transport->deregister_memory(must_register(harness.plain, 4096));
    CHECK_EQUAL(mock_verbs.counts.by_address - mock_verbs.counts.relaxed_regions, n_open);
}

static void check_takes_nearest(void)
{
    struct net_link *link = connect_pes();
    CHECK_EQUAL(mock_verbs.counts.n_routes, 1);
    check_rails(link, 1, job.pe == 0 ? "mock0:1" : "mock1:1");

    net.transport->deregister_memory(must_register(harness.plain, 4096));
    CHECK_EQUAL(mock_verbs.counts.by_address - mock_verbs.counts.relaxed_regions, 1);
}

CASE(one_infiniband_subnet_keeps_the_nearest_port)
{
    separate_networks(1);
    check_takes_nearest();
    CHECK(!mock_verbs.receiving.ah_attr.is_global);
}

CASE(fully_routed_roce_keeps_the_nearest_port)
{
    use_roce();
    separate_networks(1);
    check_takes_nearest();
}

CASE(infiniband_subnets_with_one_prefix)
{
    separate_networks(PORTS);
    check_keeps_to_rails(PORTS);
}

CASE(two_planes_need_one_spare_port)
{
    separate_networks(2);
    check_keeps_to_rails(2);
}

CASE(rail_only_roce_that_drops_packets)
{
    use_roce();
    mock_verbs.loses_silently = true;
    mock_verbs.network[1] = 1;
    check_keeps_to_rails(2);
}

static void use_one_roce_subnet(int networks)
{
    use_roce();
    subnet_bits = 16;
    separate_networks(networks);
}

CASE(one_roce_subnet_keeps_the_nearest_port)
{
    use_one_roce_subnet(1);
    check_takes_nearest();
}

// The kernel would not answer ARP from an address of its own.
CASE(one_subnet_is_probed_by_link_local_addresses)
{
    use_one_roce_subnet(1);
    harness_start();
    const struct ibv_global_route *route = &mock_verbs.receiving.ah_attr.grh;
    CHECK(route->sgid_index == 0 && route->dgid.raw[0] == 0xfe);
}

CASE(rail_only_roce_with_one_subnet)
{
    use_one_roce_subnet(PORTS);
    check_keeps_to_rails(PORTS);
}

CASE(two_planes_with_one_subnet_and_no_ipv6)
{
    use_one_roce_subnet(2);
    has_ipv6 = false;
    mock_verbs.has_roce_v1 = true;
    check_keeps_to_rails(2);
}

CASE(a_subnet_that_is_routed_inside_keeps_the_nearest_port)
{
    use_one_roce_subnet(1);
    mock_verbs.routes_ipv4_only = true;
    check_takes_nearest();
}

// Each PE would take four ports of its own, and have room for only four spares, none of them on
// the third PE's rails.
CASE(with_too_many_rails_all_pes_use_the_same_ones)
{
    settings.verbs_rails = 4;
    mock_verbs.n_nics = 16;
    for (int nic = 0; nic < 16; nic++)
        mock_verbs.network[nic] = nic;
    mock_verbs.needs_grh = true;
    connect_pes();
    CHECK(mock_verbs.counts.n_routes > 0);
    for (int i = 0; i < mock_verbs.counts.n_routes; i++)
        CHECK_EQUAL(mock_verbs.counts.routes[i].to, mock_verbs.counts.routes[i].from);
}

CASE(a_subnet_that_cannot_be_probed_is_taken_on_trust)
{
    use_one_roce_subnet(2);
    has_ipv6 = false;
    check_takes_nearest();
}

CASE(a_lost_probe_is_sent_again_in_time)
{
    harness_start();
    CHECK_EQUAL(mock_verbs.sending.timeout, 14); // 67 ms
}

static int time_out_at_first(void)
{
    static _Thread_local int tries;
    return tries++ == 0 ? ETIMEDOUT : 0;
}

// A PE refuses the other's connection, or drops its own, while its threads are at work.
CASE(both_pes_connect_at_once_to_slow_neighbours)
{
    harness_start();
    mock_verbs.counts.n_routes = 0;
    mock_verbs.resolve = time_out_at_first;
    polling_barrier();
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        link_to(harness.next % ENDPOINTS, harness.next, channel);
    for (int channel = 0; channel < NET_MAX_CHANNELS; channel++)
        link_up(harness.next, channel);
    polling_barrier();
    CHECK(!loss[0]);
    CHECK_EQUAL(mock_verbs.counts.n_routes, NET_MAX_CHANNELS);
}

CASE(crossing_can_be_forbidden)
{
    use_roce();
    separate_networks(1);
    settings.verbs_cross_nic = 0;
    check_keeps_to_rails(PORTS);
}

CASE(even_within_one_subnet)
{
    use_roce();
    subnet_bits = 16;
    settings.verbs_cross_nic = 0;
    check_keeps_to_rails(2);
}

CASE(crossing_can_be_taken_on_trust)
{
    separate_networks(2);
    settings.verbs_cross_nic = 1;
    check_takes_nearest();
}

// The second machine has its cables the other way round.
CASE(subnet_managers_tell_networks_apart)
{
    mock_verbs.network[1] = 1;
    mock_verbs.manager_lid[job.pe] = 7;
    mock_verbs.manager_lid[!job.pe] = 9;
    struct net_link *link = connect_pes();
    check_rails(link, 1, job.pe == 0 ? "mock0:1" : "mock1:1");
    CHECK(mock_verbs.counts.n_routes == 1 && mock_verbs.counts.routes[0].to == !job.pe);
}
