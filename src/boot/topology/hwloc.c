#include "boot/topology.h"

#include <hwloc.h>
#include <stdio.h>

#include "base/foreign_leaks.h"
#include "base/library.h"
#include "base/log.h"

// Most of the header's inline helpers call the library by name, so they cannot be used.
#define FUNCTIONS(X)                                                                               \
    X(bitmap_alloc)                                                                                \
    X(bitmap_and)                                                                                  \
    X(bitmap_first)                                                                                \
    X(bitmap_free)                                                                                 \
    X(bitmap_isincluded)                                                                           \
    X(bitmap_weight)                                                                               \
    X(get_api_version)                                                                             \
    X(get_obj_by_depth)                                                                            \
    X(get_thread_cpubind)                                                                          \
    X(set_area_membind)                                                                            \
    X(set_thread_cpubind)                                                                          \
    X(topology_destroy)                                                                            \
    X(topology_init)                                                                               \
    X(topology_load)                                                                               \
    X(topology_set_components)                                                                     \
    X(topology_set_flags)                                                                          \
    X(topology_set_type_filter)

static struct {
#define POINTER(function) __typeof__(hwloc_##function) *(function);
    FUNCTIONS(POINTER)
} hwloc;
static char why_not_loaded[512];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hwloc_topology_t loaded;
static bool tried;

static void load_library(void)
{
#define SYMBOL(function) {.name = "hwloc_" #function, .pointer = &hwloc.function},
    static const struct library_symbol symbols[] = {FUNCTIONS(SYMBOL)};
    static const struct library library = {.file = "libhwloc.so.15",
                                           .package = "hwloc (libhwloc15)",
                                           .symbols = symbols,
                                           .count = COUNT_OF(symbols)};
    // Another major version lays its objects out differently.
    if (library_load(&library, why_not_loaded, sizeof(why_not_loaded)) &&
        hwloc.get_api_version() >> 16 != HWLOC_API_VERSION >> 16)
        snprintf(why_not_loaded, sizeof(why_not_loaded),
                 "%s is not of the major version that Ferry was built for; build Ferry again",
                 library.file);
}

const char *topology_why_absent(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    return *why_not_loaded ? why_not_loaded : NULL;
}

static hwloc_topology_t load(void)
{
    if (topology_why_absent()) {
        log_debug("this machine's topology is unknown: %s", topology_why_absent());
        return NULL;
    }
    hwloc_topology_t topology = NULL;
    if (hwloc.topology_init(&topology) < 0)
        return NULL;
    // A device can be nearest to CPUs that this job may not use.
    hwloc.topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc.topology_set_type_filter(topology, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
    hwloc.topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
    // Its x86 back end visits every CPU, which is slow on a busy machine and tells nothing new.
    hwloc.topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc.topology_load(topology) == 0)
        return topology;
    log_debug("hwloc cannot read this machine's topology");
    hwloc.topology_destroy(topology);
    return NULL;
}

// Loading is slow on a large machine, so it waits for the first query.
static hwloc_topology_t machine(void)
{
    pthread_mutex_lock(&lock);
    if (!tried) {
        foreign_leaks_begin(); // hwloc's plug-ins leak
        loaded = load();
        foreign_leaks_end();
    }
    tried = true;
    hwloc_topology_t topology = loaded;
    pthread_mutex_unlock(&lock);
    return topology;
}

void topology_forget(void)
{
    pthread_mutex_lock(&lock);
    if (loaded)
        hwloc.topology_destroy(loaded);
    loaded = NULL;
    tried = false;
    pthread_mutex_unlock(&lock);
}

// An address may leave out its domain.
static bool has_address(hwloc_obj_t device, const char *pci_address)
{
    const struct hwloc_pcidev_attr_s *at = &device->attr->pcidev;
    unsigned domain = 0, bus, slot, function;
    // NOLINTBEGIN(cert-err34-c): a number out of range matches no device
    return (sscanf(pci_address, "%x:%x.%x", &bus, &slot, &function) == 3 ||
            sscanf(pci_address, "%x:%x:%x.%x", &domain, &bus, &slot, &function) == 4) &&
           at->domain == domain && at->bus == bus && at->dev == slot && at->func == function;
    // NOLINTEND(cert-err34-c)
}

static hwloc_obj_t find_device(const char *pci_address)
{
    if (!pci_address || !*pci_address || !machine())
        return NULL;
    hwloc_obj_t device = hwloc.get_obj_by_depth(machine(), HWLOC_TYPE_DEPTH_PCI_DEVICE, 0);
    while (device && !has_address(device, pci_address))
        device = device->next_cousin;
    return device;
}

static hwloc_obj_t find_numa_node(int numa_node)
{
    if (numa_node < 0 || !machine())
        return NULL;
    hwloc_obj_t node = hwloc.get_obj_by_depth(machine(), HWLOC_TYPE_DEPTH_NUMANODE, 0);
    while (node && node->os_index != (unsigned)numa_node)
        node = node->next_cousin;
    return node;
}

// A device's nearest ancestor with CPUs can have further NUMA nodes without any, which come after
// the first. If the first does not cover those CPUs, the firmware has not said where the device is.
static int numa_node_of(hwloc_obj_t device)
{
    hwloc_obj_t above = hwloc_get_non_io_ancestor_obj(machine(), device);
    hwloc_obj_t node = find_numa_node(hwloc.bitmap_first(above->nodeset));
    return node && hwloc.bitmap_isincluded(above->cpuset, node->cpuset) ? (int)node->os_index
                                                                        : NUMA_UNKNOWN;
}

int topology_numa_node(const char *pci_address)
{
    hwloc_obj_t device = find_device(pci_address);
    return device ? numa_node_of(device) : NUMA_UNKNOWN;
}

// hwloc's own helper compares depths, which I/O objects lack.
static hwloc_obj_t common_ancestor(hwloc_obj_t a, hwloc_obj_t b)
{
    for (; a->parent; a = a->parent)
        for (hwloc_obj_t above = b; above; above = above->parent)
            if (above == a)
                return a;
    return a;
}

enum pci_distance topology_distance(const char *pci_address, const char *other_pci_address)
{
    hwloc_obj_t a = find_device(pci_address);
    hwloc_obj_t b = find_device(other_pci_address);
    if (!a || !b)
        return PCI_DISTANCE_UNKNOWN;
    if (a == b)
        return PCI_SAME_DEVICE;
    hwloc_obj_t common = common_ancestor(a, b);
    if (common->type == HWLOC_OBJ_BRIDGE)
        return common->attr->bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST ? PCI_SAME_HOST_BRIDGE
                                                                           : PCI_SAME_SWITCH;
    if (numa_node_of(a) != NUMA_UNKNOWN && numa_node_of(a) == numa_node_of(b))
        return PCI_SAME_NUMA_NODE;
    while (common && common->type != HWLOC_OBJ_PACKAGE)
        common = common->parent;
    return common ? PCI_SAME_PACKAGE : PCI_ACROSS_PACKAGES;
}

bool topology_bind_memory(void *address, size_t length, int numa_node)
{
    hwloc_obj_t node = find_numa_node(numa_node);
    // Without HWLOC_MEMBIND_STRICT, a full node spills over instead of failing.
    return node && hwloc.set_area_membind(machine(), address, length, node->nodeset,
                                          HWLOC_MEMBIND_BIND, HWLOC_MEMBIND_BYNODESET) == 0;
}

bool topology_move_thread(pthread_t thread, int numa_node)
{
    hwloc_obj_t node = find_numa_node(numa_node);
    if (!node)
        return false;
    hwloc_bitmap_t cpus = hwloc.bitmap_alloc();
    bool moved = cpus && hwloc.get_thread_cpubind(machine(), thread, cpus, 0) == 0 &&
                 hwloc.bitmap_and(cpus, cpus, node->cpuset) == 0 &&
                 hwloc.bitmap_weight(cpus) >= 2 &&
                 hwloc.set_thread_cpubind(machine(), thread, cpus, 0) == 0;
    hwloc.bitmap_free(cpus);
    return moved;
}
