// What the transport makes of a machine as it starts: the API version, GPU memory, and the devices.
#include <glob.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "boot/topology.h"
#include "machine.h"
#include "net/component.h"
#include "support/cases.h"
#include "support/check.h"

#define VERSION(major, minor) ((major) << 16 | (minor))

static struct net_abilities abilities;
static struct net_hardware hardware;
static struct net_reason why;

static void start(void)
{
    CHECK(ofi_component.transport->start(&abilities, &why));
    ofi_component.describe(&hardware);
}

static void start_and_stop(void)
{
    start();
    ofi_component.transport->stop();
}

// The mock takes any open descriptor for a dma-buf.
static bool registers_gpu_memory(void)
{
    static _Alignas(4096) char pages[3 * 4096];
    struct net_memory memory = {pages + 4096, 8192, true, STDERR_FILENO, 4096};
    start();
    struct net_region *region = ofi_component.transport->register_memory(&memory, &why);
    if (region)
        ofi_component.transport->deregister_memory(region);
    ofi_component.transport->stop();
    return region != NULL;
}

static void check_api(uint32_t library, uint32_t asked, const char *text)
{
    mock()->version = library;
    start_and_stop();
    CHECK_EQUAL(mock()->api_version, asked);
    CHECK(strstr(hardware.devices, text));
    CHECK_EQUAL(abilities.device_memory, library >= VERSION(1, 18));
}

CASE(the_api_is_the_newest_that_is_known)
{
    check_api(VERSION(1, 11), VERSION(1, 11), "libfabric API 1.11,");
    check_api(VERSION(1, 22), VERSION(1, 22), "libfabric API 1.22,");
    check_api(VERSION(2, 4), VERSION(2, 4), "libfabric API 2.4,");
    check_api(VERSION(3, 0), VERSION(2, 6), "libfabric API 2.6,");
}

// libfabric skips a provider that claims an older API than is asked for.
CASE_WITH(CASE_NOT_IN_ALL, a_slingshot_provider_may_lag_behind_its_library)
{
    mock()->provider_api = VERSION(1, 21);
    check_api(VERSION(1, 22), VERSION(1, 20), "libfabric API 1.20,");
    mock()->provider_api = VERSION(2, 2);
    check_api(VERSION(2, 3), VERSION(2, 0), "libfabric API 2.0,");
}

CASE_WITH(CASE_NOT_IN_ALL, a_slingshot_library_that_cannot_forbid_cuda_gets_no_gpu_memory)
{
    check_api(VERSION(1, 15), VERSION(1, 15), "needs libfabric 1.18");
}

// cxi's hardware has up to two events for a packet, and a link may send 16 at once.
CASE_WITH(CASE_NOT_IN_ALL, a_slingshot_queue_holds_what_all_peers_may_send)
{
    static const int machine_of[1000];
    job = (struct job){.n_pes = 1000, .machine_of = machine_of, .machine_pes = 4};
    start_and_stop();
    CHECK(mock()->queue_size >= (size_t)job.n_pes * 16 * 2);
    setenv("FI_CXI_DEFAULT_CQ_SIZE", "500000", 1);
    start_and_stop();
    CHECK_EQUAL(mock()->queue_size, 0);
    unsetenv("FI_CXI_DEFAULT_CQ_SIZE");
}

CASE(gpu_memory_is_a_dmabuf_where_the_library_allows)
{
    mock()->version = VERSION(1, 19);
    CHECK(registers_gpu_memory());
    mock()->no_peermem = true;
    CHECK(!registers_gpu_memory());
    mock()->version = VERSION(1, 20);
    CHECK(registers_gpu_memory());
    CHECK(mock()->dmabufs > 0 && mock()->cuda_calls == 0);
}

CASE(a_provider_that_needs_cuda_gets_no_gpu_memory)
{
    mock()->needs_cuda = true;
    CHECK(!registers_gpu_memory());
    CHECK(!abilities.device_memory && strstr(hardware.devices, "only by calling CUDA"));
    mock()->needs_cuda = false;
    CHECK(registers_gpu_memory() && !strstr(hardware.devices, "CUDA"));
}

CASE(gpu_memory_is_tried_on_every_rail)
{
    mock()->devices = 3;
    mock()->blocked = true;
    CHECK(!registers_gpu_memory());
    CHECK(strstr(why.text, "efa2-rdm (efa) registers GPU memory but cannot transfer it"));
    CHECK(strstr(why.text, "device status 1"));
}

CASE(gpu_memory_is_tried_in_both_directions)
{
    mock()->no_rdma = true;
    CHECK(!registers_gpu_memory() && strstr(why.text, "FI_EFA_USE_DEVICE_RDMA"));
}

CASE(what_arrives_in_gpu_memory_is_checked)
{
    mock()->loses_gpu_writes = true;
    CHECK(!registers_gpu_memory() && strstr(why.text, "the data is wrong"));
}

static bool takes(const char *list, const char *devices)
{
    settings.rdma_devices = list;
    start_and_stop();
    return strncmp(hardware.devices, devices, strlen(devices)) == 0;
}

CASE(devices_are_named_or_excluded_by_nic_or_domain)
{
    mock()->devices = 4;
    CHECK(takes("efa1,efa3-rdm", "efa1-rdm,efa3-rdm ("));
    CHECK(takes("^efa0", "efa1-rdm,efa2-rdm,efa3-rdm ("));
    CHECK(takes("^efa1-rdm,efa2", "efa0-rdm,efa3-rdm ("));
    CHECK(takes("efa1,efa2,^efa1-rdm", "efa2-rdm ("));
    settings.rdma_devices = "^efa0,efa1,efa2,efa3";
    CHECK(!ofi_component.transport->start(&abilities, &why));
    CHECK(strstr(why.text, settings.rdma_devices));
}

static int listed_gpus;

int __real_glob(const char *pattern, int flags, int (*failed)(const char *, int), glob_t *found);

// The NVIDIA driver's list has an entry for each GPU. Only their number is real.
int __wrap_glob(const char *pattern, int flags, int (*failed)(const char *, int), glob_t *found)
{
    if (!listed_gpus || !strstr(pattern, "/nvidia/gpus/"))
        return __real_glob(pattern, flags, failed, found);
    for (int gpu = 0; gpu < listed_gpus; gpu++)
        CHECK_EQUAL(__real_glob("/", gpu ? GLOB_APPEND : 0, NULL, found), 0);
    return 0;
}

#if WITH_HWLOC
#define SETS "cpuset='%#x' complete_cpuset='%#x' nodeset='%#x' complete_nodeset='%#x'"
#define BRIDGE "<object type='Bridge' bridge_pci='0000:[%02x-%02x]' "
#define PCI "pci_busid='0000:%02x:00.0' pci_type='%s [0000:0000] [0000:0000] 00'"

struct machine {
    int numa_nodes, gpus, per_gpu;
    bool switches; // each GPU and its devices share one; otherwise only their NUMA node
};

static unsigned gpu_bus(int gpu)
{
    return mock_bus(gpu, 1) - 1;
}

static void write_bus(FILE *xml, const struct machine *machine, unsigned bus)
{
    if (!machine->switches)
        fprintf(xml, BRIDGE "bridge_type='0-1' depth='0'>", bus, bus);
    fprintf(xml, "<object type='PCIDev' " PCI "/>%s", bus, "0207",
            machine->switches ? "" : "</object>");
}

static void write_gpu(FILE *xml, const struct machine *machine, int gpu)
{
    unsigned bus = gpu_bus(gpu);
    if (machine->switches)
        fprintf(xml,
                BRIDGE "bridge_type='0-1' depth='0'>" BRIDGE "bridge_type='1-1' depth='1' " PCI ">",
                bus - 1, bus + 14, bus, bus + 14, bus - 1, "0604");
    for (int i = 0; i <= machine->per_gpu; i++)
        write_bus(xml, machine, bus + (unsigned)i);
    if (machine->switches)
        fprintf(xml, "</object></object>");
}

static void write_machine(FILE *xml, const struct machine *machine)
{
    unsigned all = (1U << machine->numa_nodes) - 1;
    fprintf(xml, "<topology version='2.0'><object type='Machine' os_index='0' " SETS ">", all, all,
            all, all);
    for (int node = 0, gpu = 0; node < machine->numa_nodes; node++) {
        const char *const types[] = {"Package", "NUMANode", "PU"};
        unsigned set = 1U << node;
        for (int i = 0; i < 3; i++)
            fprintf(xml, "<object type='%s' os_index='%d' " SETS "%s>", types[i], node, set, set,
                    set, set, i ? "/" : "");
        for (; gpu < machine->gpus * (node + 1) / machine->numa_nodes; gpu++)
            write_gpu(xml, machine, gpu);
        fprintf(xml, "</object>");
    }
    fprintf(xml, "</object></topology>\n");
}

// hwloc's own parser knows only double quotes.
static void become(struct machine machine)
{
    char *text = NULL;
    size_t length = 0;
    FILE *xml = open_memstream(&text, &length);
    write_machine(xml, &machine);
    fclose(xml);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    int file = memfd_create("machine", 0);
    CHECK_EQUAL(write(file, text, length), length);
    free(text);
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    setenv("HWLOC_XMLFILE", path, 1);
    topology_forget();
    mock()->devices = machine.gpus * machine.per_gpu;
    mock()->per_gpu = machine.per_gpu;
    listed_gpus = machine.gpus;
}

// Checks that a PE takes `count` devices, all beside its GPU, and returns them as a set.
static uint32_t devices_of(int pe, int pes, int gpu, int count)
{
    static const int machine_of[MOCK_MAX_DEVICES];
    job = (struct job){.pe = pe, .n_pes = pes, .machine_of = machine_of, .machine_pes = pes};
    char address[16];
    snprintf(address, sizeof(address), "0000:%02x:00.0", gpu_bus(gpu));
    net_set_gpu(address);
    start_and_stop();
    uint32_t taken = 0;
    for (const char *name = hardware.devices; *name != '('; name += strcspn(name, ", ") + 1) {
        long device = strtol(name + 3, NULL, 10);
        CHECK_EQUAL(device / mock()->per_gpu, gpu);
        taken |= 1U << device;
    }
    CHECK_EQUAL(__builtin_popcount(taken), count);
    return taken;
}

CASE(a_p5_uses_all_of_its_32_cards)
{
    become((struct machine){.numa_nodes = 2, .gpus = 8, .per_gpu = 4, .switches = true});
    uint32_t taken = 0;
    for (int pe = 0; pe < 8; pe++)
        taken |= devices_of(pe, 8, pe, 4);
    CHECK_EQUAL(taken, UINT32_MAX);
    devices_of(0, 1, 5, 4);
    settings.ofi_rails = 3;
    devices_of(6, 8, 6, 3);
}

CASE(pes_on_one_gpu_share_out_its_cards_in_either_order)
{
    become((struct machine){.numa_nodes = 2, .gpus = 8, .per_gpu = 4, .switches = true});
    for (int sharers = 2; sharers <= 4; sharers += 2) {
        uint32_t in_blocks = 0;
        uint32_t in_rounds = 0;
        for (int i = 0; i < sharers; i++) {
            in_blocks |= devices_of(5 * sharers + i, 8 * sharers, 5, 4 / sharers);
            in_rounds |= devices_of(5 + 8 * i, 8 * sharers, 5, 4 / sharers);
        }
        CHECK_EQUAL(in_blocks, 0xf00000);
        CHECK_EQUAL(in_rounds, 0xf00000);
    }
}

// As on Perlmutter, where PEs often take the GPUs in reverse.
CASE_WITH(CASE_NOT_IN_ALL, a_slingshot_node_gives_each_gpu_its_card)
{
    become((struct machine){.numa_nodes = 4, .gpus = 4, .per_gpu = 1});
    for (int pe = 0; pe < 4; pe++)
        devices_of(pe, 4, 3 - pe, 1);
    devices_of(0, 1, 2, 1);
}
#endif

static void run(const struct test_case *test)
{
    struct mock_fabric before = *mock();
    settings.ofi_rails = 0;
    settings.rdma_devices = NULL;
    listed_gpus = 0;
    test->run();
    *mock() = before;
    job = (struct job){0};
    topology_forget();
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    settings_load("start");
    cases_run(run);
    return 0;
}
