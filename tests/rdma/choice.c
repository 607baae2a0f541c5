// Checks which GID, which ports, and which pairs of ports: on machines described by hand.
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/settings.h"
#include "net/rdma/system.h"
#include "net/verbs/interface.h"
#include "net/verbs/plan.h"
#include "unit/unit.h"

#define ASSERT_INTS(got, count, ...)                                                               \
    do {                                                                                           \
        const int want[] = {__VA_ARGS__};                                                          \
        assert_int_equal(count, COUNT_OF(want));                                                   \
        assert_memory_equal(got, want, sizeof(want));                                              \
    } while (0)

static struct verbs_gid gid(int index, const char *text, bool version2, int prefix_bits)
{
    struct verbs_gid entry = {.index = index, .version2 = version2, .prefix_bits = prefix_bits};
    assert_int_equal(inet_pton(AF_INET6, text, entry.raw), 1);
    return entry;
}

static struct verbs_address ipv4(int subnet, int host, int flags)
{
    return (struct verbs_address){.gid = {[10] = 0xff, 0xff, 10, 0, (uint8_t)subnet, (uint8_t)host},
                                  .prefix_bits = 120,
                                  .flags = (uint8_t)flags};
}

CASE(gid_is_version_2_with_an_address)
{
    // As mlx5 lists an interface that has both families.
    struct verbs_gid table[] = {
        gid(0, "fe80::1", false, 64),          gid(1, "fe80::1", true, 64),
        gid(2, "2001:db8::1", false, 64),      gid(3, "2001:db8::1", true, 64),
        gid(4, "::ffff:10.0.0.1", false, 120), gid(5, "::ffff:10.0.0.1", true, 120),
        gid(9, "::ffff:10.0.1.1", true, 120)};
    assert_int_equal(plan_gid(table, 7)->index, 5);
    assert_int_equal(plan_gid(table, 5)->index, 3);
    assert_int_equal(plan_gid(table, 3)->index, 2);
    assert_null(plan_gid(table, 2));
    assert_null(plan_gid(table, 0));
}

CASE(gid_of_a_container_is_its_own)
{
    struct verbs_gid table[] = {gid(0, "::", true, 0), gid(3, "::ffff:10.0.0.1", true, 0),
                                gid(7, "::ffff:169.254.3.1", true, 112),
                                gid(23, "::ffff:10.0.0.77", true, 120)};
    assert_int_equal(plan_gid(table, 4)->index, 23);
    assert_int_equal(plan_gid(table, 3)->index, 3);
    assert_null(plan_gid(table, 1));
}

CASE(subnets_end_at_their_prefix)
{
    struct verbs_address a = ipv4(4, 1, 0);
    struct verbs_address b = ipv4(5, 1, 0);
    assert_false(addresses_share_subnet(&a, &b));
    a.prefix_bits = b.prefix_bits = 119;
    assert_true(addresses_share_subnet(&a, &b));
    b.gid[14] = 6;
    assert_false(addresses_can_talk(&a, &b));
    a.flags = ADDRESS_ROUTED;
    assert_false(addresses_can_talk(&a, &b));
    b.flags = ADDRESS_ROUTED;
    assert_true(addresses_can_talk(&a, &b));
    b.gid[0] = 0x20;
    assert_false(addresses_can_talk(&a, &b));
}

CASE(loopback_has_a_prefix_and_no_gateway)
{
    assert_int_equal(interface_prefix_bits(gid(0, "::ffff:127.0.0.1", true, 0).raw), 96 + 8);
    assert_int_equal(interface_prefix_bits(gid(0, "::ffff:127.0.0.2", true, 0).raw), 0);
    assert_false(interface_has_gateway(if_nametoindex("lo"), true));
}

static void write_file(const char *path, const char *line)
{
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(line, file);
    fclose(file);
}

CASE(bonds_count_the_members_that_carry_traffic)
{
    char vlan[] = "/tmp/ferry-bond-XXXXXX";
    assert_true(mkdtemp(vlan) && chdir(vlan) == 0);
    assert_int_equal(interface_bond_members(vlan), 1);
    assert_true(mkdir("lower_bond0", 0700) == 0 && mkdir("lower_bond0/bonding", 0700) == 0);
    write_file("lower_bond0/bonding/slaves", "eth0 eth1\n");
    write_file("lower_bond0/bonding/mode", "802.3ad 4\n");
    assert_int_equal(interface_bond_members("lower_bond0"), 2);
    assert_int_equal(interface_bond_members(vlan), 2);
    write_file("lower_bond0/bonding/mode", "active-backup 1\n");
    assert_int_equal(interface_bond_members(vlan), 1);
    assert_false(remove("lower_bond0/bonding/mode") || remove("lower_bond0/bonding/slaves") ||
                 remove("lower_bond0/bonding") || remove("lower_bond0") || chdir("/") ||
                 remove(vlan));
}

CASE(management_ports_are_dropped)
{
    struct verbs_port roce[] = {{.number = 0, .ethernet = true, .gigabits = 100},
                                {.number = 1, .ethernet = true, .gigabits = 400},
                                {.number = 2, .ethernet = true, .gigabits = 25},
                                {.number = 3, .ethernet = true, .gigabits = 400}};
    assert_int_equal(plan_keep_best_ports(roce, 4), 2);
    assert_int_equal(roce[0].number, 1);
    assert_int_equal(roce[1].number, 3);
}

CASE(infiniband_beats_faster_roce)
{
    struct verbs_port ports[] = {{.ethernet = true, .gigabits = 200}, {.gigabits = 100}};
    assert_int_equal(plan_keep_best_ports(ports, 2), 1);
    assert_false(ports[0].ethernet);
}

CASE(each_pe_takes_a_near_port_of_its_own)
{
    // Eight GPUs and eight NICs, two of each to a switch.
    for (int rank = 0; rank < 8; rank++) {
        int distances[8];
        for (int nic = 0; nic < 8; nic++)
            distances[nic] = nic / 2 == rank / 2 ? 1 : nic / 4 == rank / 4 ? 3 : 5;
        int picked[RDMA_MAX_RAILS];
        int count = locality_pick(distances, 8, (struct locality_share){rank, 8, 0, 8}, picked);
        ASSERT_INTS(picked, count, rank);
    }
}

CASE(few_pes_share_out_the_nearest)
{
    int picked[RDMA_MAX_RAILS];
    const int even[8] = {0};
    ASSERT_INTS(picked, locality_pick(even, 4, (struct locality_share){1, 2, 0, 0}, picked), 2, 3);
    ASSERT_INTS(picked, locality_pick(even, 8, (struct locality_share){0, 1, 0, 0}, picked), 0, 1,
                2, 3);
    ASSERT_INTS(picked, locality_pick(even, 2, (struct locality_share){5, 8, 0, 0}, picked), 1);
    ASSERT_INTS(picked, locality_pick(even, 2, (struct locality_share){1, 2, 2, 0}, picked), 1, 0);
    ASSERT_INTS(picked, locality_pick(even, 1, (struct locality_share){3, 4, 4, 0}, picked), 0);

    const int uneven[] = {5, 3, 1, 5};
    ASSERT_INTS(picked, locality_pick(uneven, 4, (struct locality_share){0, 1, 0, 0}, picked), 2);
    ASSERT_INTS(picked, locality_pick(uneven, 4, (struct locality_share){0, 1, 3, 0}, picked), 2, 1,
                0);
}

CASE(likely_gpu_follows_the_visible_list)
{
    struct locality_share third_of_four = {2, 4, 0, 0};
    assert_int_equal(locality_likely_gpu(NULL, third_of_four), 2);
    assert_int_equal(locality_likely_gpu("4,5,6,7", third_of_four), 6);
    assert_int_equal(locality_likely_gpu("0", third_of_four), 2);
    assert_int_equal(locality_likely_gpu("GPU-8932f937,1,2,3", third_of_four), 2);
    assert_int_equal(locality_likely_gpu("5", (struct locality_share){0, 1, 0, 0}), 5);
}

static enum rdma_verdict judge(const char *list, const char *name, const char *other_name)
{
    settings.rdma_devices = list;
    return rdma_judge_device((const char *[]){name, other_name}, 2);
}

CASE(device_names_match_whole)
{
    const char *list = "mlx5_10, mlx5_2:1,,eth3";
    assert_int_equal(judge(list, "mlx5_10", ""), RDMA_NAMED);
    assert_int_equal(judge(list, "mlx5_2", "mlx5_2:1"), RDMA_NAMED);
    assert_int_equal(judge(list, "eth3", ""), RDMA_NAMED);
    assert_int_equal(judge(list, "mlx5_1", "mlx5_2"), RDMA_RULED_OUT);
    assert_int_equal(judge(list, "", ""), RDMA_RULED_OUT);
    assert_int_equal(judge("=mlx5_1", "mlx5_1", ""), RDMA_NAMED);
    assert_int_equal(judge(NULL, "mlx5_1", ""), RDMA_ALLOWED);
    assert_int_equal(judge("^", "mlx5_1", ""), RDMA_ALLOWED);
}

// NVSHMEM has a count there, and NCCL a rail and a plane.
CASE(fields_after_the_port_are_ignored)
{
    assert_int_equal(judge("mlx5_0:1:2,mlx5_1:1:2", "mlx5_1", "mlx5_1:1"), RDMA_NAMED);
    assert_int_equal(judge("mlx5_1:2:1", "mlx5_1", "mlx5_1:1"), RDMA_RULED_OUT);
    assert_int_equal(judge("^mlx5_1:1:0:1", "mlx5_1", "mlx5_1:1"), RDMA_RULED_OUT);
    assert_int_equal(judge("mlx5_1::0", "mlx5_1", "mlx5_1:1"), RDMA_NAMED);
}

CASE(a_device_is_excluded_by_any_of_its_names)
{
    const char *const lists[] = {"^mlx5_1,eth3",    "^mlx5_1,^eth3", " ^ mlx5_1 eth3",
                                 "^=mlx5_1,eth3",   "^mlx5_1,eth3,", "^mlx5_1,\teth3\r",
                                 "\"^mlx5_1,eth3\""};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        assert_int_equal(judge(lists[i], "mlx5_1", "eth1"), RDMA_RULED_OUT);
        assert_int_equal(judge(lists[i], "mlx5_3", "eth3"), RDMA_RULED_OUT);
        assert_int_equal(judge(lists[i], "mlx5_10", ""), RDMA_ALLOWED);
    }
    assert_int_equal(judge("mlx5_0,^mlx5_0:2", "mlx5_0", "mlx5_0:1"), RDMA_NAMED);
    assert_int_equal(judge("mlx5_0,^mlx5_0:2", "mlx5_0", "mlx5_0:2"), RDMA_RULED_OUT);
    assert_int_equal(judge("mlx5_0,^mlx5_0:2", "mlx5_1", "mlx5_1:1"), RDMA_RULED_OUT);
}

CASE(spares_are_only_for_networks_out_of_reach)
{
    struct verbs_port ports[] = {{.address = ipv4(0, 1, 0)},
                                 {.address = ipv4(0, 2, 0)},
                                 {.address = ipv4(1, 1, 0)},
                                 {.address = ipv4(1, 2, 0)}};
    int picked[VERBS_MAX_NICS] = {3};
    ASSERT_INTS(picked, plan_add_spare_ports(ports, 4, picked, 1), 3, 0);
    for (int i = 0; i < 4; i++)
        ports[i].address.flags = ADDRESS_ROUTED;
    ASSERT_INTS(picked, plan_add_spare_ports(ports, 4, picked, 1), 3);
}

CASE(separate_rails_are_entered_on_the_targets_side)
{
    struct verbs_side own = {3, 1, 1, {ipv4(0, 1, 0), ipv4(1, 1, 0), ipv4(2, 1, 0)}};
    struct verbs_side peer = {3, 1, 1, {ipv4(2, 2, 0), ipv4(0, 2, 0), ipv4(1, 2, 0)}};
    struct verbs_plan plan = plan_link(&own, &peer, true);
    ASSERT_INTS(plan.partner, 3, 1, -1, 0);
    ASSERT_INTS(plan.sender, plan.n_rails, 2);
    plan = plan_link(&peer, &own, false);
    ASSERT_INTS(plan.sender, plan.n_rails, 1);
}

// Three rails with gateways, which reach only their own positions.
static struct verbs_side rail_only(int first, int subnet_of_position_0)
{
    struct verbs_side side = {.n_nics = 3, .n_rails = 1};
    for (int nic = 0; nic < 3; nic++) {
        int position = (first + nic) % 3;
        side.addresses[nic] = ipv4(subnet_of_position_0 + position, 1, ADDRESS_ROUTED);
        side.addresses[nic].position = (uint8_t)position;
        side.addresses[nic].cut_off = 7 & ~(1U << position);
    }
    return side;
}

CASE(rails_are_matched_by_subnet_and_then_by_position)
{
    struct verbs_side own = rail_only(0, 10);
    struct verbs_side peer = rail_only(2, 20);
    struct verbs_plan plan = plan_link(&own, &peer, true);
    ASSERT_INTS(plan.partner, 3, 1, -1, 0);

    peer = rail_only(0, 10);
    peer.addresses[0].gid[14] = 11;
    peer.addresses[1].gid[14] = 10;
    plan = plan_link(&own, &peer, true);
    ASSERT_INTS(plan.partner, 3, 1, 0, -1);
}

CASE(stripes_take_every_rail_that_connects)
{
    struct verbs_side own = {3, 3, 1, {ipv4(0, 1, 0), ipv4(1, 1, 0), ipv4(2, 1, 0)}};
    struct verbs_side peer = {3, 3, 1, {ipv4(1, 2, 0), ipv4(7, 2, 0), ipv4(0, 2, 0)}};
    struct verbs_plan plan = plan_link(&own, &peer, false);
    ASSERT_INTS(plan.sender, plan.n_rails, 1, 0);
}

static struct verbs_side random_side(unsigned *seed)
{
    struct verbs_side side = {.n_nics = (uint8_t)(1 + rand_r(seed) % VERBS_MAX_NICS)};
    side.n_rails = (uint8_t)(1 + (size_t)rand_r(seed) % min_size(side.n_nics, RDMA_MAX_RAILS));
    for (int nic = 0; nic < side.n_nics; nic++)
        side.addresses[nic] = ipv4(rand_r(seed) % 4, nic, rand_r(seed) % 2 ? ADDRESS_ROUTED : 0);
    return side;
}

static void check_plan_against(const struct verbs_side *own, const struct verbs_side *peer,
                               const struct verbs_plan *plan, const struct verbs_plan *theirs)
{
    for (int nic = 0; nic < own->n_nics; nic++)
        if (plan->partner[nic] >= 0)
            assert_int_equal(theirs->partner[plan->partner[nic]], nic);
    assert_in_range(plan->n_rails, 1, peer->n_rails);
    assert_int_equal(plan->partner[plan->sender[0]], 0);
    for (int rail = 1; rail < plan->n_rails; rail++) {
        int nic = plan->sender[rail];
        assert_in_range(plan->partner[nic], 1, peer->n_rails - 1);
        assert_true(addresses_can_talk(&own->addresses[nic], &peer->addresses[plan->partner[nic]]));
    }
}

CASE(both_ends_make_the_same_plan)
{
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        struct verbs_side a = random_side(&seed);
        // Equal sides cannot tell which of them leads.
        bool equal = round % 8 == 0;
        struct verbs_side b = equal ? a : random_side(&seed);
        struct verbs_plan of_a = plan_link(&a, &b, !equal);
        struct verbs_plan of_b = plan_link(&b, &a, false);
        check_plan_against(&a, &b, &of_a, &of_b);
        check_plan_against(&b, &a, &of_b, &of_a);
    }
}
