// Checks links that have several queue pairs on a port.
#include "on_mock.h"

// Drivers make the UDP source port, which switches hash, from a flow label that is not 0.
static void check_paths(int count)
{
    const struct mock_route *routes = mock_verbs.counts.routes;
    CHECK_EQUAL(mock_verbs.counts.n_routes, 2 * count); // both ends
    for (int i = 1; i < count; i++) {
        CHECK(routes[i - 1].flow_label != 0);
        CHECK_EQUAL(ibv_flow_label_to_udp_sport(routes[i].flow_label),
                    ibv_flow_label_to_udp_sport(routes[i - 1].flow_label) + 1);
    }
}

CASE(stripes_take_every_queue_pair_and_each_has_a_path)
{
    use_roce();
    settings.verbs_qps = 4;
    struct net_link *link = start();
    write_and_check(link, ARENA_BYTES);
    CHECK_EQUAL(mock_verbs.counts.pairs_used, 4);
    check_paths(4);
    check_rails(link, 1, "mock0:1");
}

CASE(a_bond_has_a_queue_pair_for_each_member)
{
    use_roce();
    bond_members = MOCK_BOND_MEMBERS;
    settings.verbs_relaxed_ordering = false;
    write_and_check(start(), 1 << 20);
    CHECK(mock_verbs.counts.by_member[0] == 8 && mock_verbs.counts.by_member[1] == 8);
    check_paths(MOCK_BOND_MEMBERS);
}

CASE(links_take_turns_with_a_bonds_members_for_small_puts)
{
    use_roce();
    bond_members = MOCK_BOND_MEMBERS;
    write_and_check(start(), 8);
    write_and_check(link_up(0, 1), 8);
    CHECK(mock_verbs.counts.by_member[0] == 1 && mock_verbs.counts.by_member[1] == 1);
}

CASE(queue_pairs_are_limited_to_the_lanes)
{
    settings.verbs_rails = mock_verbs.n_nics = 4;
    settings.verbs_qps = 16;
    struct net_link *link = start();
    write_and_check(link, ARENA_BYTES);
    CHECK_EQUAL(mock_verbs.counts.pairs_used, 16);
    for (int nic = 0; nic < 4; nic++)
        CHECK_EQUAL(mock_verbs.counts.writes[nic], 8);
    check_rails(link, 4, "mock0:1,mock1:1,mock2:1,mock3:1");
}
