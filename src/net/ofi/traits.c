// What each provider does that its fi_info does not tell, as its source has it up to libfabric 2.6.
#include <stdlib.h>
#include <string.h>

#include "boot/boot.h"
#include "net/ofi/ofi.h"

// From fi_cxi_ext.h, which only a libfabric with that provider installs.
#define CXI_SET_OPTIMIZED_MRS (5 - (0xccc << 16))
#define CXI_DOMAIN_OPS "dom_ops_v3"
#define CXI_LARGEST_QUEUE 131072 // its default in recent versions, which takes 16 MiB

struct cxi_domain_ops {
    void (*others[2])(void);
    int (*enable_hybrid_mr_desc)(struct fid *domain, bool enable);
};

// A library that lacks either of these works without it.
static void tune_cxi_domain(struct fid_domain *domain)
{
    // By default cxi ignores descriptors and looks each local buffer up, which for GPU memory is a
    // call to CUDA.
    struct cxi_domain_ops *ops = NULL;
    if (fi_open_ops(&domain->fid, CXI_DOMAIN_OPS, 0, (void **)&ops, NULL) == 0)
        ops->enable_hybrid_mr_desc(&domain->fid, true);
    // "Optimized" regions take another kind of packet, for a higher rate of small writes. NVSHMEM,
    // which registers as Ferry does, reports hangs with them.
    bool optimized = false;
    if (!getenv("FI_CXI_OPTIMIZED_MRS"))
        fi_control(&domain->fid, CXI_SET_OPTIMIZED_MRS, &optimized);
}

// A completion queue's size becomes that of the NIC's event queues, whose overflow ends the
// process. A packet takes up to two events, and one even if no receive is posted for it.
static size_t cxi_queue_size(void)
{
    size_t packets = (size_t)job.n_pes * OFI_BUSY_CHANNELS * RDMA_WINDOW;
    return getenv("FI_CXI_DEFAULT_CQ_SIZE")
               ? 0
               : min_size(2 * (OFI_MAX_RECEIVES + packets), CXI_LARGEST_QUEUE);
}

static const struct ofi_traits known[] = {
    // - An operation that it queues, before the handshake or for a busy receiver, keeps FI_MORE
    //   when it is replayed, and then nothing rings the doorbell.
    // - A completion queue's size becomes that of the device's queue, which nothing guards against
    //   overflow, and which the provider's own packets share.
    // - fi_trywait does not arm the device's queue. Only fi_cq_sread does.
    // - Its shared-memory path calls CUDA, leaves names in /dev/shm, and moves data only while the
    //   target polls. Without it, the NIC loops back.
    {.name = "efa",
     .is_fabric = true,
     .one_network = true,
     .fills_queues = true,
     .no_wakeups = true,
     .avoid_local_comm = true},
    // Before 2.6 it reads a dma-buf's description as an address range. It exports one by itself.
    {.name = "cxi",
     .is_fabric = true,
     .one_network = true,
     .native_atomics = true,
     .honours_more = true,
     .no_write_data = true,
     .no_dmabuf = true,
     .tune_domain = tune_cxi_domain,
     .queue_size = cxi_queue_size},
    // The atomics that ofi_rxm adds also stop working on a region once a part of it has been
    // registered and released.
    {.name = "verbs", .is_fabric = true},
    {.name = "opx", .is_fabric = true},
    {.name = "psm2", .is_fabric = true},
    {.name = "gni", .is_fabric = true},
};

// A layered provider is named like "verbs;ofi_rxm".
bool ofi_provider_is(const struct fi_info *info, const char *name)
{
    const char *full = info->fabric_attr->prov_name;
    return strcspn(full, ";") == strlen(name) && strncmp(full, name, strlen(name)) == 0;
}

const struct ofi_traits *ofi_traits_of(const struct fi_info *info)
{
    static const struct ofi_traits unknown;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (ofi_provider_is(info, known[i].name))
            return &known[i];
    return &unknown;
}
