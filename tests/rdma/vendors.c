// Checks what the transport does for NICs other than Mellanox's.
#include "on_mock.h"

static int served;

static enum net_status count_message(struct net_link *link, const void *message, size_t length,
                                     void *reply, size_t reply_length)
{
    (void)link;
    CHECK(length == reply_length && is_filled(message, length, 1));
    memcpy(reply, message, length);
    served++;
    return NET_SERVED;
}

// More packets than a link has buffers for.
static void exchange_messages(struct net_link *link)
{
    enum {
        COUNT = 20,
        LENGTH = NET_AM_PAYLOAD_MAX
    };
    served = 0;
    harness.handler = count_message;
    fill(harness.registered, LENGTH, 1);
    for (size_t i = 0; i < COUNT; i++)
        post_am(link, (struct net_am){"", 0, harness.registered, LENGTH, harness.plain + i * LENGTH,
                                      LENGTH});
    drain(link);
    CHECK(served == COUNT && is_filled(harness.plain + (size_t)(COUNT - 1) * LENGTH, LENGTH, 1));
}

CASE(broadcoms_atomics_are_not_used)
{
    mock_verbs.vendor = MOCK_BROADCOM;
    start();
    CHECK(!net.abilities.atomics &&
          !(mock_verbs.initial.qp_access_flags & IBV_ACCESS_REMOTE_ATOMIC));
}

CASE(broadcom_sends_nothing_inline)
{
    mock_verbs.vendor = MOCK_BROADCOM;
    write_and_check(start(), 8);
}

CASE(broadcom_survives_a_link_that_fails)
{
    mock_verbs.vendor = MOCK_BROADCOM;
    struct net_link *link = start();
    mock_verbs.completion_status = IBV_WC_RETRY_EXC_ERR;
    write_from(link, NULL, 8);
    net.transport->flush(link);
    while (!loss[0])
        progress();
    check_says(loss, "every try has gone unanswered");
}

CASE(intel_needs_no_shared_receive_queue)
{
    mock_verbs.vendor = MOCK_INTEL;
    exchange_messages(start());
    exchange_messages(link_up(0, 1));
}

CASE(other_nics_without_one_have_to_be_named)
{
    mock_verbs.vendor = MOCK_MICROSOFT;
    check_refusal("mock0 is of an unknown kind that has no shared receive queues; name it in "
                  "FERRY_RDMA_DEVICES");
    settings.rdma_devices = "mock0:1";
    exchange_messages(start());
}

// irdma reports the largest MTU that the interface's would hold without headers.
CASE(packets_fit_the_interface_with_their_headers)
{
    use_roce();
    interface_mtu = 4096;
    start();
    CHECK_EQUAL(mock_verbs.receiving.path_mtu, IBV_MTU_2048);
    harness_stop();
    interface_mtu = 4200;
    start();
    CHECK_EQUAL(mock_verbs.receiving.path_mtu, IBV_MTU_4096);
}

// The port's own `rate` is only a rough figure on Ethernet.
CASE(roce_ports_are_ranked_by_their_interfaces_speed)
{
    use_roce();
    interface_speeds[0] = 400000;
    interface_speeds[1] = 800000;
    check_rails(start(), 1, "mock1:1");
}
