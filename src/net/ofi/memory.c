// Registration on every rail, in whichever modes the provider asks for.
#include <pthread.h>
#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "net/ofi/ofi.h"
#include "net/rdma/system.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ofi_region *regions; // the lock guards the list, and their registrations

// A key that Ferry chooses is random, because whoever knows a key can reach its region.
static uint64_t random_key(void)
{
    size_t bytes = ofi.info->domain_attr->mr_key_size;
    return bytes > 0 && bytes < sizeof(uint64_t) ? rdma_random() >> (64 - 8 * bytes)
                                                 : rdma_random() >> 1;
}

static int register_once(const struct ofi_rail *rail, const struct net_memory *memory,
                         bool for_peers, struct fid_mr **registration)
{
    struct iovec range = {memory->base, memory->length};
    struct fi_mr_attr attributes = {.mr_iov = &range,
                                    .iov_count = 1,
                                    .access = FI_SEND | FI_RECV | FI_READ | FI_WRITE |
                                              (for_peers ? FI_REMOTE_READ | FI_REMOTE_WRITE : 0),
                                    .requested_key = random_key(),
                                    .iface = memory->device ? FI_HMEM_CUDA : FI_HMEM_SYSTEM};
    if (memory->dmabuf >= 0 && !ofi.traits->no_dmabuf &&
        ofi_regattr(rail->domain, &attributes, memory, registration) == 0)
        return 0;
    return ofi_regattr(rail->domain, &attributes, NULL, registration);
}

static int enable(struct fid_mr *registration, const struct ofi_port *port)
{
    if (!ofi_needs(FI_MR_ENDPOINT))
        return 0;
    int error = fi_mr_bind(registration, &port->endpoint->fid, 0);
    return error ? error : fi_mr_enable(registration);
}

// Returns 0 or a negative error.
static int register_and_enable(const struct ofi_rail *rail, const struct ofi_port *port,
                               const struct net_memory *memory, bool for_peers,
                               struct fid_mr **registration)
{
    if (memory->device && !(ofi.info->caps & FI_HMEM))
        return -FI_EOPNOTSUPP;
    int error = -FI_ENOKEY;
    // That error means that the key is taken.
    for (int tries = 0; error == -FI_ENOKEY && tries < 16; tries++)
        error = register_once(rail, memory, for_peers, registration);
    if (error)
        return error;
    error = enable(*registration, port);
    if (error)
        OFI_CLOSE(*registration);
    return error;
}

struct fid_mr *ofi_register_on(const struct ofi_rail *rail, const struct ofi_port *port,
                               const struct net_memory *memory, bool for_peers,
                               struct net_reason *why)
{
    struct fid_mr *registration = NULL;
    int error = register_and_enable(rail, port, memory, for_peers, &registration);
    if (!error)
        return registration;
    rdma_explain_registration(rail->device, memory, -error, libfabric.strerror(-error), why);
    return NULL;
}

static void close_registrations(struct ofi_region *region)
{
    for (uint32_t i = 0; i < ofi.n_rails; i++) {
        OFI_CLOSE(region->registrations[i]);
        region->registrations[i] = NULL;
    }
}

static bool register_on_rails(struct ofi_region *region, bool for_peers, struct net_reason *why)
{
    const struct net_memory *memory = &region->base.memory;
    if (job_has_failed())
        return net_refuse(why, "the job has failed");
    uint64_t keys[RDMA_MAX_RAILS] = {0};
    for (uint32_t i = 0; i < ofi.n_rails; i++) {
        const struct ofi_rail *rail = &ofi.rails[i];
        region->registrations[i] = ofi_register_on(rail, &rail->only_port, memory, for_peers, why);
        if (!region->registrations[i])
            return false;
        region->descriptors[i] = fi_mr_desc(region->registrations[i]);
        keys[i] = fi_mr_key(region->registrations[i]);
    }
    region->base.key = rdma_make_key(ofi_remote_address(memory), keys);
    return true;
}

struct ofi_region *ofi_register(const struct net_memory *memory, bool for_peers,
                                struct net_reason *why)
{
    struct ofi_region *region = must_allocate(1, sizeof(*region));
    region->base.memory = *memory;
    pthread_mutex_lock(&lock);
    region->next = regions;
    regions = region;
    bool registered = register_on_rails(region, for_peers, why);
    pthread_mutex_unlock(&lock);
    if (registered)
        return region;
    ofi_deregister(&region->base);
    return NULL;
}

void ofi_deregister(struct net_region *base)
{
    struct ofi_region *region = CONTAINER_OF(base, struct ofi_region, base);
    pthread_mutex_lock(&lock);
    struct ofi_region **place = &regions;
    while (*place != region)
        place = &(*place)->next;
    *place = region->next;
    close_registrations(region);
    pthread_mutex_unlock(&lock);
    free(region);
}

void ofi_revoke_regions(void)
{
    pthread_mutex_lock(&lock);
    for (struct ofi_region *region = regions; region; region = region->next)
        close_registrations(region);
    pthread_mutex_unlock(&lock);
}
