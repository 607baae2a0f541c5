#include "driver/sharing.h"

#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "driver/cuda_driver.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

bool gpu_peer_access_between(int device, int peer, enum gpu_peer_access *peer_access)
{
    int stores = 1;
    int atomics = 1;
    if (device != peer) {
        if (!CUDA_TRY(cuDeviceCanAccessPeer, &stores, device, peer))
            return false;
        if (stores && !CUDA_TRY(cuDeviceGetP2PAttribute, &atomics,
                                CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, device, peer))
            return false;
    }
    if (!stores)
        *peer_access = PEER_ACCESS_NONE;
    else
        *peer_access = atomics ? PEER_ACCESS_ATOMICS : PEER_ACCESS_STORES;
    return true;
}

// Ordinals differ between processes, so GPUs go by UUID.
bool gpu_find_visible(const uint8_t uuid[GPU_UUID_BYTES], int *device)
{
    int count;
    if (!CUDA_TRY(cuDeviceGetCount, &count))
        return false;
    for (int ordinal = 0; ordinal < count; ordinal++) {
        struct cuda_uuid its;
        if (!CUDA_TRY(cuDeviceGet, device, ordinal) || !CUDA_TRY(cuDeviceGetUuid, &its, *device))
            return false;
        if (memcmp(its.bytes, uuid, GPU_UUID_BYTES) == 0)
            return true;
    }
    *device = -1;
    return true;
}

int dmabuf_export(const void *address, size_t size, uint64_t *offset)
{
    if (!cuda_gpu.abilities.dmabuf || !cuda_enter())
        return -1;
    size_t page = (size_t)getpagesize();
    *offset = cuda_from_address(address) % page;
    int descriptor;
    bool exported =
        CUDA_TRY(cuMemGetHandleForAddressRange, &descriptor, cuda_from_address(address) - *offset,
                 round_up(*offset + size, page), CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
    cuda_leave();
    if (!exported)
        log_debug("no dma-buf for %p: %s", address, gpu_error());
    return exported ? descriptor : -1;
}

void gpu_make_copies_synchronous(const void *address)
{
    if (!cuda_enter())
        return;
    const unsigned on = 1;
    libcuda.cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                  cuda_from_address(address));
    cuda_leave();
}
