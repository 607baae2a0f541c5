#include "gpu/memory/modes.h"

#include "base/settings.h"
#include "boot/boot.h"
#include "driver/atomic_kernel.h"
#include "driver/bar.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/serve/serve.h"

static bool has_virtual_memory(const struct gpu_platform *platform)
{
    return platform->gpu->virtual_memory || gpu_fail("the GPU lacks virtual memory management");
}

static bool has_gpudirect(const struct gpu_platform *platform)
{
    return has_virtual_memory(platform) &&
           (platform->gpu->gpudirect || gpu_fail("the GPU lacks GPUDirect RDMA"));
}

static bool nic_reaches_gpu(const struct gpu_platform *platform)
{
    return has_gpudirect(platform) &&
           (platform->net->device_memory || gpu_fail("the transport cannot reach GPU memory"));
}

static bool mapped_fits(const struct gpu_platform *platform)
{
    if (!has_virtual_memory(platform))
        return false;
    if (platform->weakest_access == PEER_ACCESS_NONE)
        return gpu_fail("not every PE can be mapped");
    if (platform->weakest_access == PEER_ACCESS_STORES)
        return gpu_fail("a pair of GPUs lacks native atomics");
    return platform->alone || platform->gpu->exports_descriptors ||
           gpu_fail("the GPU cannot export its memory");
}

static bool gpudirect_fits(const struct gpu_platform *platform)
{
    return nic_reaches_gpu(platform) &&
           (platform->net->atomics || gpu_fail("the transport has no atomics"));
}

static bool gdrcopy_nic_fits(const struct gpu_platform *platform)
{
    return nic_reaches_gpu(platform) && bar_start();
}

static bool gdrcopy_fits(const struct gpu_platform *platform)
{
    return has_gpudirect(platform) && bar_start();
}

static bool always_fits(const struct gpu_platform *platform)
{
    (void)platform;
    return true;
}

const struct gpu_mode gpu_modes[GPU_MODES] = {
    [MODE_MAPPED] = {.name = "mapped",
                     .description = "device memory; every PE by stores and GPU atomics",
                     .device = true,
                     .relayed = true, // only to leave it unregistered: no request ever comes
                     .domain = DOMAIN_GPU,
                     .fits = mapped_fits,
                     .start = atomic_kernel_start},
    [MODE_GPUDIRECT] = {.name = "gpudirect",
                        .description = "device memory; data and atomics by the NIC",
                        .device = true,
                        .domain = DOMAIN_NIC,
                        .serve = loopback_serve,
                        .fits = gpudirect_fits,
                        .start = loopback_start},
    [MODE_GDRCOPY_NIC] = {.name = "gdrcopy-nic",
                          .description = "device memory; data by the NIC, atomics by GDRCopy",
                          .device = true,
                          .uses_bar = true,
                          .domain = DOMAIN_SERVER,
                          .serve = bar_serve,
                          .fits = gdrcopy_nic_fits},
    [MODE_GDRCOPY] = {.name = "gdrcopy",
                      .description = "device memory; data and atomics by GDRCopy",
                      .device = true,
                      .relayed = true,
                      .uses_bar = true,
                      .domain = DOMAIN_SERVER,
                      .serve = bar_serve,
                      .fits = gdrcopy_fits},
    [MODE_PINNED] = {.name = "pinned",
                     .description = "host memory; data and atomics by the CPU",
                     .domain = DOMAIN_CPU,
                     .fits = always_fits},
    [MODE_STAGED] = {.name = "staged",
                     .description = "device memory; data and atomics by a copier thread",
                     .device = true,
                     .relayed = true,
                     .domain = DOMAIN_SERVER,
                     .serve = copier_serve,
                     .fits = has_virtual_memory,
                     .start = copier_start},
};

bool gpu_mode_is_allowed(const struct gpu_mode *mode)
{
    bool staged = mode == &gpu_modes[MODE_STAGED];
    switch (settings.gpu_heap) {
    case GPU_HEAP_PINNED:
        return !mode->device || gpu_fail("FERRY_GPU_HEAP is pinned");
    case GPU_HEAP_STAGED:
        return staged || gpu_fail("FERRY_GPU_HEAP is staged");
    default:
        if (staged)
            return gpu_fail("it is slow and takes a second CUDA context, so only "
                            "FERRY_GPU_HEAP=staged chooses it");
        return mode->device || settings.gpu_heap == GPU_HEAP_AUTO ||
               gpu_fail("FERRY_GPU_HEAP is device");
    }
}

bool gpu_mode_has_known_links(const struct gpu_mode *mode, const struct gpu_platform *platform)
{
    return mode->domain != DOMAIN_GPU || platform->weakest_access != PEER_ACCESS_UNKNOWN ||
           gpu_fail("%s", platform->why_unknown);
}

static struct gpu_platform job_platform(void)
{
    return (struct gpu_platform){&cuda_gpu.abilities, &net.abilities, gpu_job.weakest,
                                 job.n_pes == 1, gpu_job.why_unknown};
}

bool gpu_mode_fits_job(const struct gpu_mode *mode)
{
    struct gpu_platform platform = job_platform();
    return gpu_agree(mode->fits(&platform));
}

bool gpu_mode_start(const struct gpu_mode *mode)
{
    struct gpu_platform platform = job_platform();
    return !mode->start || gpu_agree(gpu_mode_has_known_links(mode, &platform) && mode->start());
}

void gpu_modes_stop(void)
{
    copier_stop();
    loopback_stop();
    bar_stop();
    atomic_kernel_stop();
}
