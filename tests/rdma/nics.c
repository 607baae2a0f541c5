// Checks the verbs transport on the mock: what it asks of InfiniBand NICs, and what it makes of
// their refusals.
#include <errno.h>

#include "on_mock.h"

CASE(routes_are_found_unaided)
{
    start();
    const struct ibv_ah_attr *route = &mock_verbs.receiving.ah_attr;
    CHECK(route->dlid == 1 && !route->is_global && route->sl == 0);
    CHECK_EQUAL(mock_verbs.receiving.path_mtu, IBV_MTU_4096);
    CHECK_EQUAL(mock_verbs.sending.timeout, 19); // eight tries take 17 s, and one step more 34 s
}

CASE(settings_shape_the_route)
{
    mock_verbs.needs_grh = true;
    settings.rdma_devices = "mock1:1";
    settings.verbs_mtu = IBV_MTU_1024;
    settings.verbs_traffic_class = 104;
    settings.verbs_service_level = 3;
    settings.link_timeout = 5;
    start();
    const struct ibv_ah_attr *route = &mock_verbs.receiving.ah_attr;
    CHECK(route->dlid == 2 && route->sl == 3);
    CHECK(route->is_global && route->grh.traffic_class == 104 && route->grh.dgid.raw[15] == 2);
    CHECK_EQUAL(mock_verbs.receiving.path_mtu, IBV_MTU_1024);
    CHECK_EQUAL(mock_verbs.sending.timeout, 17);
}

CASE(small_writes_are_inline_and_chained)
{
    mock_verbs.max_inline = 60;
    struct net_link *link = start();
    for (int i = 0; i < 10; i++)
        write_from(link, NULL, i < 7 ? 32 : 64);
    drain(link);
    struct mock_counts seen = mock_verbs.counts;
    CHECK(seen.requests == 10 && seen.inlined == 7 && seen.doorbells == 1 && seen.signalled == 1);
}

static struct net_region *register_as_gpu_memory(struct net_reason *why)
{
    struct net_memory memory = {harness.registered, 8192, true, .dmabuf = 0, .dmabuf_offset = 4096};
    return net.transport->register_memory(&memory, why);
}

CASE(gpu_memory_goes_by_dmabuf_and_then_by_address)
{
    struct net_link *link = start();
    struct net_reason why;
    struct net_region *region = register_as_gpu_memory(&why); // strict, and relaxed
    CHECK(region && mock_verbs.counts.by_dmabuf == 2 && mock_verbs.dmabuf_offset == 4096);
    write_from(link, region, 8);
    drain(link);
    CHECK(mock_verbs.counts.inlined == 0 && mock_verbs.counts.by_address == 0);
    net.transport->deregister_memory(region);

    mock_verbs.dmabuf_error = EOPNOTSUPP;
    region = register_as_gpu_memory(&why);
    CHECK(region && mock_verbs.counts.by_address == 2);
    net.transport->deregister_memory(region);

    mock_verbs.registration_error = EFAULT;
    CHECK(!register_as_gpu_memory(&why));
    check_says(why.text, "mock0:1 cannot register 8192 bytes of GPU memory: Bad address (and by "
                         "dma-buf, Operation not supported); ");
    check_says(why.text, "rdma-core");
    check_says(why.text, "nvidia-peermem");
}

CASE(stripes_off_the_first_rail_are_read_back)
{
    settings.verbs_rails = 2;
    settings.verbs_relaxed_ordering = false;
    struct net_link *link = start();
    write_from(link, harness.registered_region, 1 << 20);
    drain(link);
    check_rails(link, 2, "mock0:1,mock1:1");
    struct mock_counts seen = mock_verbs.counts;
    CHECK(seen.writes[0] == 8 && seen.writes[1] == 8 && seen.reads[0] == 0 && seen.reads[1] == 8);
}

// The stripe that is posted last is the one that no later stripe's read can prove.
CASE(a_complete_stripe_has_landed)
{
    const size_t length = 128 << 10;
    settings.verbs_rails = 2;
    mock_verbs.slow_bus[1] = true;
    struct net_link *link = start();
    for (unsigned seed = 1; seed <= 3; seed++) {
        fill(harness.registered, seed * length, seed);
        write_from(link, harness.registered_region, seed * length);
        drain(link);
        CHECK(is_filled(harness.target, seed * length, seed));
    }
}

static void fail_a_write(enum ibv_wc_status completion_status)
{
    struct net_link *link = start();
    mock_verbs.completion_status = completion_status;
    write_from(link, NULL, 8);
    net.transport->flush(link);
}

CASE(a_peer_that_does_not_answer_is_named)
{
    fail_a_write(IBV_WC_RETRY_EXC_ERR);
    while (!loss[0])
        progress();
    check_says(loss, "mock0:1 cannot reach PE 0: every try has gone unanswered");
    check_says(loss, "from LID 1 to LID 1; check that");
}

CASE(a_broken_connection_is_explained)
{
    fail_a_write(IBV_WC_WR_FLUSH_ERR);
    while (!loss[0])
        progress();
    check_says(loss, "the connection has broken on the way from LID 1 to LID 1; check that");
}

CASE(a_port_that_goes_down_is_named)
{
    fail_a_write(IBV_WC_RETRY_EXC_ERR);
    mock_verbs.port_state = IBV_PORT_DOWN;
    while (!loss[0])
        progress();
    check_says(loss, "mock0:1 cannot reach PE 0: the port has gone down; check its cable");
}

// Each queue pair flushes all that it holds, and the completion queue has to take it.
CASE(many_links_fail_at_once)
{
    start();
    struct net_link *links[24];
    for (int channel = 0; channel < (int)COUNT_OF(links); channel++)
        links[channel] = link_up(0, channel);
    for (size_t i = 0; i < COUNT_OF(links) * 128; i++)
        write_from(links[i / 128], NULL, 8);
    mock_verbs.completion_status = IBV_WC_RETRY_EXC_ERR;
    while (!loss[0])
        progress();
    check_says(loss, "every try has gone unanswered");
}

// A good stripe and a bad one complete together, and the good one is due to be read back.
CASE(a_failure_is_reported_before_more_is_posted)
{
    const size_t length = 128 << 10;
    settings.verbs_rails = 2;
    struct net_link *link = start();
    write_from(link, harness.registered_region, length);
    post_transfer(link, NET_WRITE,
                  (struct net_transfer){harness.keys, ARENA_BYTES - length / 2, harness.registered,
                                        harness.registered_region, length, false});
    while (!loss[0])
        progress();
    check_says(loss, "mock1:1 cannot reach PE 0: remote access error");
}

CASE(harmless_events_are_acknowledged)
{
    struct net_link *link = start();
    mock_raise(0, IBV_EVENT_COMM_EST);
    sleep_on_endpoints(true);
    write_and_check(link, 8);
}

CASE(an_access_error_is_explained)
{
    fail_a_write(IBV_WC_REM_ACCESS_ERR);
    while (!loss[0])
        progress();
    check_says(loss, "mock0:1 cannot reach PE 0: remote access error; memory was freed");
}

CASE(ports_that_cannot_serve_are_refused)
{
    settings.verbs_gid_index = 3;
    check_refusal("mock0:1 has no usable GID at index 3; unset FERRY_VERBS_GID_INDEX");
    mock_verbs.port_state = IBV_PORT_INIT;
    check_refusal("mock0:1 has a link but is not active; start a subnet");
    mock_verbs.port_state = IBV_PORT_DOWN;
    check_refusal("port mock0:1 is down; check its cable and its switch");
    settings.rdma_devices = "mlx9";
    check_refusal("FERRY_RDMA_DEVICES=mlx9 names no port of this machine; it has mock0, mock1");
}

CASE(excluded_ports_are_left_alone)
{
    settings.rdma_devices = "^mock0,mock1:1";
    check_refusal("=^mock0,mock1:1 leaves no port of this machine; it has mock0, mock1");
    settings.rdma_devices = "^mock0:1";
    start();
    CHECK_EQUAL(mock_verbs.receiving.ah_attr.dlid, 2);
}

static void check_partition(const char *setting, int index)
{
    settings.verbs_pkey = setting;
    struct net_link *link = start();
    CHECK_EQUAL(mock_verbs.initial.pkey_index, index);
    write_and_check(link, 8);
    harness_stop();
}

// A cloud's tenant is only a limited member of the default partition.
static void join_partitions(void)
{
    memcpy(mock_verbs.pkeys, (uint16_t[MOCK_PKEYS]){0x7fff, 0x000a, 0x8001, 0x800a},
           sizeof(mock_verbs.pkeys));
}

CASE(the_partition_is_the_first_with_full_membership)
{
    join_partitions();
    check_partition(NULL, 2);
    check_partition(" ", 2);
    check_partition("auto", 2);
}

CASE(a_partition_is_named_by_key_or_by_index)
{
    join_partitions();
    const char *const spellings[] = {"0x800a", "0xA", " 800a", "32778", "3"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        check_partition(spellings[i], 3);
    check_partition("8001", 2);
    check_partition("32769", 2);
    mock_verbs.pkeys[1] = 0xffff;
    const char *const defaults[] = {"0xffff", "0x7fff", "FFFF", "65535", "0XFFFF\r"};
    for (size_t i = 0; i < COUNT_OF(defaults); i++)
        check_partition(defaults[i], 1);
}

CASE(a_partition_that_the_port_lacks_is_refused)
{
    mock_verbs.pkeys[2] = 0x8001;
    settings.verbs_pkey = "0x8002";
    check_refusal("mock0:1 is in no partition that FERRY_VERBS_PKEY=0x8002 names; its keys, by "
                  "index, are 0: 0xffff, 2: 0x8001; name one");
    settings.verbs_pkey = "1";
    check_refusal("FERRY_VERBS_PKEY=1 names");
    settings.verbs_pkey = NULL;
    memset(mock_verbs.pkeys, 0, sizeof(mock_verbs.pkeys));
    check_refusal("mock0:1 is in no partition; have the subnet manager");
}

CASE(limited_members_are_told_why_they_cannot_talk)
{
    join_partitions();
    settings.verbs_pkey = "0x7fff";
    struct net_link *link = start();
    write_from(link, NULL, 8);
    net.transport->flush(link);
    while (!loss[0])
        progress();
    check_says(loss, "partition keys 0x7fff and 0x7fff do not let them talk; choose");
}

CASE(roce_has_no_partitions)
{
    use_roce();
    check_partition("0x8001", 0);
}
