// Where devices and CPUs are in this machine, from hwloc. The choice of a NIC, and the placing of
// pinned memory and of proxy threads, use it. Any thread may ask. Without hwloc, or for a device
// that it does not know, every answer is "unknown" and every request does nothing.
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#define NUMA_UNKNOWN (-1)

// What lies between two PCI devices, nearest first.
enum pci_distance {
    PCI_SAME_DEVICE,
    PCI_SAME_SWITCH,      // only PCI bridges
    PCI_SAME_HOST_BRIDGE, // a CPU's root complex
    PCI_SAME_NUMA_NODE,
    PCI_SAME_PACKAGE,
    PCI_ACROSS_PACKAGES,
    PCI_DISTANCE_UNKNOWN
};

// Loads hwloc. Returns NULL, or why this build or this machine has none.
const char *topology_why_absent(void);

// A PCI address is text such as "0000:3b:00.0", in either case, as CUDA and sysfs give it.
int topology_numa_node(const char *pci_address);
enum pci_distance topology_distance(const char *pci_address, const char *other_pci_address);

// Prefers a NUMA node for the pages of a page-aligned range. Call it before the pages are touched
// or pinned. Returns whether it took effect.
bool topology_bind_memory(void *address, size_t length, int numa_node);

// Restricts a thread to those of its CPUs that belong to the NUMA node. It does not if that leaves
// fewer than two, as the program may need one. Returns whether it did.
bool topology_move_thread(pthread_t thread, int numa_node);

// Frees the topology that the first query loaded. boot_stop calls this.
void topology_forget(void);
