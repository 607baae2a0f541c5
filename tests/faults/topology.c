// Checks what a job reports when the machine's topology cannot be read, or a PE took the wrong NIC.
#include "boot/topology.h"

#include <hwloc.h>
#include <string.h>

#include "base/settings.h"
#include "faults/harness.h"
#include "faults/refusals.h"
#include "net/rdma/locality.h"
#include "net/select.h"

static __typeof__(hwloc_topology_load) *real_load;

static int load_unless_refused(hwloc_topology_t topology)
{
    return is_refused("hwloc_topology_load") ? -1 : real_load(topology);
}

void *__real_dlsym(void *library, const char *name);

void *__wrap_dlsym(void *library, const char *name)
{
    void *function = __real_dlsym(library, name);
    if (strcmp(name, "hwloc_topology_load") != 0)
        return function;
    real_load = (__typeof__(real_load))function;
    return (void *)load_unless_refused;
}

JOB_CASE(unreadable_topology, 1, "SHMEM_DEBUG=1", 0, "hwloc cannot read this machine's topology")
{
    setenv("HWLOC_XMLFILE", MACHINE_XML, 1);
    settings_load("start");
    refuse_next("hwloc_topology_load", EINVAL);
    CHECK_EQUAL(topology_numa_node("0000:1a:00.0"), NUMA_UNKNOWN);
    CHECK_EQUAL(topology_distance("0000:1a:00.0", "0000:1b:00.0"), PCI_DISTANCE_UNKNOWN);
}

JOB_CASE(
    gpu_near_another_nic, 1, "", 0,
    "GPU 0000:90:00.0 is nearer to second than to first, which this PE took before it had a GPU")
{
    static const struct locality_nic nics[] = {{"first", "0000:1b:00.0"},
                                               {"second", "0000:80:00.0"}};
    int picked;
    setenv("HWLOC_XMLFILE", MACHINE_XML, 1);
    net_set_gpu("0000:1a:00.0");
    CHECK(locality_choose(nics, 2, 1, &picked) == 1 && picked == 0);
    net_set_gpu("0000:90:00.0");
}
