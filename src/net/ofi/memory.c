// Registration, in whichever modes the provider asks for.
#include <stdlib.h>

#include "base/log.h"
#include "net/ofi/ofi.h"
#include "net/rdma/system.h"

// A key that Ferry chooses is random, because whoever knows a key can reach its region.
static uint64_t random_key(void)
{
    size_t bytes = ofi.info->domain_attr->mr_key_size;
    return bytes > 0 && bytes < sizeof(uint64_t) ? rdma_random() >> (64 - 8 * bytes)
                                                 : rdma_random() >> 1;
}

static int register_once(const struct net_memory *memory, bool for_peers,
                         struct fid_mr **registration)
{
    struct iovec range = {memory->base, memory->length};
    struct fi_mr_attr attributes = {.mr_iov = &range,
                                    .iov_count = 1,
                                    .access = FI_SEND | FI_RECV | FI_READ | FI_WRITE |
                                              (for_peers ? FI_REMOTE_READ | FI_REMOTE_WRITE : 0),
                                    .requested_key = random_key(),
                                    .iface = memory->device ? FI_HMEM_CUDA : FI_HMEM_SYSTEM};
    if (memory->dmabuf >= 0 && ofi_register_dmabuf(memory, attributes, registration) == 0)
        return 0;
    return fi_mr_regattr(ofi.domain, &attributes, 0, registration);
}

static int enable(struct fid_mr *registration)
{
    if (!ofi_needs(FI_MR_ENDPOINT))
        return 0;
    int error = fi_mr_bind(registration, &ofi.only_port.endpoint->fid, 0);
    return error ? error : fi_mr_enable(registration);
}

// Returns 0 or a negative error.
static int register_region(struct ofi_region *region, bool for_peers)
{
    const struct net_memory *memory = &region->base.memory;
    if (memory->device && !(ofi.info->caps & FI_HMEM))
        return -FI_EOPNOTSUPP;
    struct fid_mr *registration = NULL;
    int error = -FI_ENOKEY;
    // That error means that the key is taken.
    for (int tries = 0; error == -FI_ENOKEY && tries < 16; tries++)
        error = register_once(memory, for_peers, &registration);
    if (error)
        return error;
    region->registration = registration;
    return enable(registration);
}

struct ofi_region *ofi_register(const struct net_memory *memory, bool for_peers,
                                struct net_reason *why)
{
    struct ofi_region *region = must_allocate(1, sizeof(*region));
    region->base.memory = *memory;
    int error = register_region(region, for_peers);
    if (error) {
        rdma_explain_registration(ofi.device, memory, -error, libfabric.strerror(-error), why);
        ofi_deregister(&region->base);
        return NULL;
    }
    region->descriptor = fi_mr_desc(region->registration);
    region->base.key = rdma_make_key(ofi_needs(FI_MR_VIRT_ADDR) ? (uintptr_t)memory->base : 0,
                                     (uint64_t[RDMA_MAX_RAILS]){fi_mr_key(region->registration)});
    return region;
}

void ofi_deregister(struct net_region *base)
{
    struct ofi_region *region = CONTAINER_OF(base, struct ofi_region, base);
    OFI_CLOSE(region->registration);
    free(region);
}
