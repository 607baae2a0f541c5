#include "on_mock.h"

#include "net/select.h"

char loss[1024];
int bond_members, interface_mtu, subnet_bits;
bool has_ipv6;
long interface_speeds[MOCK_NICS];
static int examined; // the NIC whose GIDs were read last

// These stand for the kernel's knowledge of the mock's interfaces.
int __wrap_interface_prefix_bits(const uint8_t gid[16])
{
    if (gid[0] == 0xfe)
        return has_ipv6 ? 64 : 0;
    examined = gid[14];
    return 96 + subnet_bits;
}

bool __wrap_interface_has_gateway(unsigned interface_index, bool ipv4)
{
    (void)interface_index;
    return ipv4;
}

int __wrap_interface_bond_members(const char *folder)
{
    CHECK(strcmp(folder, "/sys/class/net/lo") == 0);
    return bond_members;
}

long __wrap_interface_number(const char *folder, const char *name)
{
    if (strcmp(name, "rate") == 0)
        return 400;
    CHECK(strcmp(folder, "/sys/class/net/lo") == 0);
    return strcmp(name, "mtu") == 0 ? interface_mtu : interface_speeds[examined];
}

void use_roce(void)
{
    mock_verbs.is_ethernet = mock_verbs.has_addresses = true;
}

struct net_link *start(void)
{
    harness_start();
    mock_verbs.counts = (struct mock_counts){0};
    return link_up(harness.next, 0);
}

void write_from(struct net_link *link, const struct net_region *region, size_t length)
{
    post_transfer(
        link, NET_WRITE,
        (struct net_transfer){harness.keys, 0, harness.registered, region, length, false});
}

void write_and_check(struct net_link *link, size_t length)
{
    static unsigned seed;
    fill(harness.registered, length, ++seed);
    write_from(link, harness.registered_region, length);
    net.transport->flush(link);
    while (link->completed < link->posted && !loss[0])
        progress();
    CHECK(!loss[0] && is_filled(harness.target, length, seed));
}

void check_says(const char *message, const char *part)
{
    if (!strstr(message, part))
        fprintf(stderr, "'%s' lacks '%s'\n", message, part);
    CHECK(strstr(message, part));
}

void check_refusal(const char *part)
{
    struct net_candidate candidates[NET_TRANSPORTS];
    net_probe(candidates);
    CHECK(!candidates[0].starts);
    check_says(candidates[0].why_not.text, part);
}

void check_rails(const struct net_link *link, int count, const char *names)
{
    char text[128];
    CHECK_EQUAL(net.transport->describe_link(link, text, sizeof(text)), count);
    check_says(text, names);
    CHECK_EQUAL(strlen(text), strlen(names));
}

static void note_loss(const struct net_link *link, const char *message)
{
    (void)link;
    snprintf(loss, sizeof loss, "%s", message);
}

static void run_and_restore(const struct test_case *test)
{
    const struct settings usual_settings = settings;
    const struct mock_verbs usual_nics = mock_verbs;
    loss[0] = '\0';
    bond_members = 1;
    interface_mtu = 9000;
    subnet_bits = 24;
    has_ipv6 = true;
    memset(interface_speeds, -1, sizeof(interface_speeds));
    test->run();
    if (net.transport)
        harness_stop();
    settings = usual_settings;
    mock_verbs = usual_nics;
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    settings_load("mock");
    boot_start("mock");
    net.on_loss = note_loss;
    cases_run(run_and_restore);
    boot_stop();
    return 0;
}
