#include "gpu/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "alloc/symmetric.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "driver/cuda_driver.h"
#include "driver/hidden_gpus.h"

struct gpu_job gpu_job;

bool gpu_agree(bool mine)
{
    struct net_reason why;
    snprintf(why.text, sizeof(why.text), "%s", gpu_error());
    return symmetric_agree(mine, &why) || gpu_fail("%s", why.text);
}

size_t gpu_job_largest(size_t mine)
{
    size_t *all = boot_gather(&mine, sizeof(mine));
    size_t largest = 0;
    for (int pe = 0; pe < job.n_pes; pe++)
        largest = max_size(largest, all[pe]);
    free(all);
    return largest;
}

// What each PE tells the others.
struct gpu_info {
    uint8_t uuid[GPU_UUID_BYTES];
    size_t device_memory;
    size_t heap_size;
    uint64_t is_executor;
};

static struct gpu_info own_info(void)
{
    struct gpu_info info = {
        .device_memory = gpu.device.memory,
        .heap_size = settings.gpu_heap_size,
        .is_executor = gpu.device.is_executor,
    };
    memcpy(info.uuid, gpu.device.uuid, sizeof(info.uuid));
    return info;
}

// Wire-up has compared the settings, but NVSHMEM's variables set this one later.
static bool has_same_size(const struct gpu_info *infos, int pe)
{
    return infos[pe].heap_size == infos[0].heap_size ||
           gpu_fail("the GPU heap's size differs between PE 0 and PE %d; give every PE the same "
                    "NVSHMEM_SYMMETRIC_SIZE and NVSHMEM_DISABLE_CUDA_VMM",
                    pe);
}

static bool find_link(const uint8_t uuid[GPU_UUID_BYTES], enum gpu_peer_access *peer_access)
{
    int peer;
    if (!gpu_find_visible(uuid, &peer))
        return false;
    if (peer >= 0)
        return gpu_peer_access_between(cuda_gpu.device, peer, peer_access);
    gpu_job.has_hidden_peer = true;
    *peer_access = hidden_gpu_access(gpu.device.uuid, uuid);
    if (*peer_access == PEER_ACCESS_UNKNOWN)
        snprintf(gpu_job.why_unknown, sizeof(gpu_job.why_unknown), "%s", gpu_error());
    return true;
}

static bool find_links(const struct gpu_info *infos)
{
    if (gpu_job.has_executor || !settings.direct)
        return true;
    gpu_job.weakest = job.n_nodes == 1 ? PEER_ACCESS_ATOMICS : PEER_ACCESS_NONE;
    for (int i = 0; i < job.n_local; i++) {
        int pe = job.local_pes[i];
        if (!find_link(infos[pe].uuid, &gpu_job.peer_access[pe]))
            return false;
        gpu_job.weakest = weaker_access(gpu_job.weakest, gpu_job.peer_access[pe]);
    }
    return true;
}

bool gpu_job_gather(void)
{
    struct gpu_info mine = own_info();
    struct gpu_info *infos = boot_gather(&mine, sizeof(mine));
    gpu_job = (struct gpu_job){.device_memory = SIZE_MAX};
    gpu_job.peer_access = must_allocate((size_t)job.n_pes, sizeof(*gpu_job.peer_access));
    bool same = true;
    for (int pe = 0; pe < job.n_pes; pe++) {
        same = same && has_same_size(infos, pe);
        if (gpu.device.is_under_mps && pe != job.pe)
            gpu_job.mps_peers += memcmp(infos[pe].uuid, mine.uuid, sizeof(mine.uuid)) == 0;
        gpu_job.has_executor |= infos[pe].is_executor != 0;
        gpu_job.device_memory = min_size(gpu_job.device_memory, infos[pe].device_memory);
    }
    bool found = same && find_links(infos);
    hidden_gpus_stop();
    free(infos);
    return gpu_agree(found);
}

void gpu_job_release(void)
{
    free(gpu_job.peer_access);
    gpu_job = (struct gpu_job){0};
}

bool gpu_job_blame_hidden_gpus(void)
{
    if (gpu_job.why_unknown[0])
        return gpu_fail("%s; %s", gpu_error(), gpu_job.why_unknown);
    return gpu_job.has_hidden_peer &&
           gpu_fail("%s; if that is because its GPU is hidden, " SHOW_ALL_GPUS, gpu_error());
}
