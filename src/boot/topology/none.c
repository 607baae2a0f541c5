// For a build without hwloc.
#include "boot/topology.h"

const char *topology_why_absent(void)
{
    return "this build has no hwloc; install libhwloc-dev and build Ferry again";
}

int topology_numa_node(const char *pci_address)
{
    (void)pci_address;
    return NUMA_UNKNOWN;
}

enum pci_distance topology_distance(const char *pci_address, const char *other_pci_address)
{
    (void)pci_address, (void)other_pci_address;
    return PCI_DISTANCE_UNKNOWN;
}

bool topology_bind_memory(void *address, size_t length, int numa_node)
{
    (void)address, (void)length, (void)numa_node;
    return false;
}

bool topology_move_thread(pthread_t thread, int numa_node)
{
    (void)thread, (void)numa_node;
    return false;
}

void topology_forget(void) {}
