// The GPUs, and where a job's GPU heap would live.
#include <stdio.h>

#include "gpu/probe.h"
#include "info.h"
#include "report.h"

// This program launches no kernel. Defining the symbol keeps the megabytes of libferry's out of it.
const void *const steps_fatbin = NULL;

static void describe_driver(const struct gpu_probe_result *found)
{
    char version[24];
    snprintf(version, sizeof version, "%d.%d", found->driver_version / 1000,
             found->driver_version % 1000 / 10);
    report_group("cuda");
    report_text("driver", found->driver_version ? version : NULL);
    report_text("why_no_gpu", found->count ? NULL : found->why_none);
    report_flag("gdrcopy", found->gdrcopy);
    report_text("why_no_gdrcopy", found->count && !found->gdrcopy ? found->why_no_gdrcopy : NULL);
    report_close();
}

static void describe_device(const struct gpu_device *device, const struct cuda_abilities *abilities)
{
    report_group(NULL);
    report_text("name", device->name);
    describe_pci(device->pci_address);
    report_bytes("memory", device->memory);
    report_flag("virtual_memory", abilities->virtual_memory);
    report_flag("exports_memory", abilities->exports_descriptors);
    report_flag("gpudirect_rdma", abilities->gpudirect);
    report_flag("dma_buf", abilities->dmabuf);
    report_close();
}

static void describe_modes(const char *job, const struct gpu_mode_result *modes, int count)
{
    report_list(job);
    for (const struct gpu_mode_result *each = modes; each < modes + count; each++) {
        report_group(NULL);
        report_text("name", each->mode->name);
        report_text("description", each->mode->description);
        report_flag("chosen", each->chosen);
        report_text("why_not", each->chosen ? NULL : each->why_not);
        report_close();
    }
    report_close();
}

void describe_gpus(const struct net_abilities *abilities)
{
    static struct gpu_probe_result found;
    gpu_probe(abilities, &found);
    describe_driver(&found);
    report_list("gpus");
    for (int i = 0; i < found.count; i++)
        describe_device(&found.devices[i], &found.abilities[i]);
    report_close();

    report_group("gpu_heap");
    report_text("note", found.count ? NULL
                                    : "programs built with `ferrycc --cpu` run their kernels on "
                                      "the CPU, with the GPU heap in host memory");
    describe_modes("one_node", found.one_node, found.count ? GPU_MODES : 0);
    describe_modes("one_gpu_each", found.one_gpu_each, found.count ? GPU_MODES : 0);
    describe_modes("several_nodes", found.several_nodes, found.count ? GPU_MODES : 0);
    report_close();
}
