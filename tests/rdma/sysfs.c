// Checks what the choice of ports takes from sysfs, on a tree made for the mock's NICs.
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "on_mock.h"

#define CONNECTX_7 "0x1021\n"
#define VIRTUAL_FUNCTION "0x101e\n"
#define INFINIBAND "0x020700\n"
#define ETHERNET "0x020000\n"

static char tree[32];

static void write_file(const char *path, const char *line)
{
    FILE *file = fopen(path, "we");
    CHECK(file && fputs(line, file) >= 0 && fclose(file) == 0);
}

static void enter_new_folder(const char *format, int number)
{
    char name[32];
    snprintf(name, sizeof(name), format, number);
    CHECK(mkdir(name, 0700) == 0 && chdir(name) == 0);
}

// NIC n is function n of one PCI slot, and has the interface ibn.
static void make_slot(int functions, const char *device, const char *class)
{
    snprintf(tree, sizeof(tree), "/tmp/ferry-sysfs-XXXXXX");
    CHECK(mkdtemp(tree) && chdir(tree) == 0);
    mock_verbs.sysfs = tree;
    mock_verbs.n_nics = functions;
    for (int nic = 0; nic < functions; nic++) {
        enter_new_folder("0000:05:00.%d", nic);
        write_file("device", device);
        write_file("class", class);
        CHECK(mkdir("net", 0700) == 0);
        enter_new_folder("net/ib%d", nic);
        write_file("dev_port", "0\n");
        CHECK(chdir(tree) == 0);

        char function[32];
        snprintf(function, sizeof(function), "../0000:05:00.%d", nic);
        enter_new_folder("mock%d", nic);
        CHECK(symlink(function, "device") == 0 && chdir(tree) == 0);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_slot(void)
{
    CHECK(chdir("/") == 0 && nftw(tree, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static void check_takes(const char *port)
{
    check_rails(start(), 1, port);
    harness_stop();
    remove_slot();
}

CASE(ports_that_manage_nvswitches_are_used_only_if_named)
{
    make_slot(4, CONNECTX_7, INFINIBAND);
    check_refusal("mock0:1 seems to lead only to this machine's NVSwitches; name it in");
    settings.rdma_devices = "mock2:1";
    check_takes("mock2:1");
}

CASE(other_cards_are_not_taken_for_those)
{
    make_slot(2, CONNECTX_7, INFINIBAND);
    check_takes("mock0:1");
    make_slot(4, VIRTUAL_FUNCTION, INFINIBAND);
    check_takes("mock0:1");
    make_slot(4, CONNECTX_7, ETHERNET);
    check_takes("mock0:1");
}

CASE(an_infiniband_port_is_known_by_its_ip_interface)
{
    const char *const lists[] = {"^ib0", "ib1"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        make_slot(2, CONNECTX_7, INFINIBAND);
        settings.rdma_devices = lists[i];
        check_takes("mock1:1");
    }
}
