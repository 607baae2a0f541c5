// Registration: on every open port for local use, and on the rails for peers too.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "net/rdma/system.h"
#include "net/verbs/verbs.h"

static int access_on(int nic, bool for_peers)
{
    int access = IBV_ACCESS_LOCAL_WRITE;
    if (for_peers && nic < verbs.side.n_rails)
        access |= IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
    // Two NICs are not atomic with each other, so only one ever does atomics.
    if (for_peers && nic == 0 && verbs.nics[0].atomics)
        access |= IBV_ACCESS_REMOTE_ATOMIC;
    return access;
}

// With NULL, errno is why it failed by address, and `dmabuf_error` why by dma-buf, if that was
// tried.
static struct ibv_mr *register_on(const struct verbs_nic *nic, const struct net_memory *memory,
                                  int access, int *dmabuf_error)
{
    if (memory->dmabuf >= 0 && ibv.reg_dmabuf_mr) {
        struct ibv_mr *registration =
            ibv.reg_dmabuf_mr(nic->pd, memory->dmabuf_offset, memory->length,
                              (uintptr_t)memory->base, memory->dmabuf, access);
        if (registration)
            return registration;
        *dmabuf_error = errno;
        log_debug("%s takes no dma-buf (%s); registering by address", nic->port.location.name,
                  strerror(errno));
    }
    return ibv.reg_mr_iova2(nic->pd, memory->base, memory->length, (uintptr_t)memory->base,
                            (unsigned)access);
}

static bool add_strict(struct verbs_region *region, const struct net_memory *memory, int nic,
                       bool for_peers, struct net_reason *why)
{
    int dmabuf_error = 0;
    region->registrations[VERBS_STRICT][nic] =
        register_on(&verbs.nics[nic], memory, access_on(nic, for_peers), &dmabuf_error);
    if (region->registrations[VERBS_STRICT][nic])
        return true;
    int error = errno;
    char cause[160];
    size_t used = (size_t)snprintf(cause, sizeof(cause), "%s", strerror(error));
    if (dmabuf_error && used < sizeof(cause))
        snprintf(cause + used, sizeof(cause) - used, " (and by dma-buf, %s)",
                 strerror(dmabuf_error));
    rdma_explain_registration(verbs.nics[nic].port.location.name, memory, error, cause, why);
    return false;
}

// The kernel counts host memory against the memlock limit each time that it is registered, and room
// for the heap matters more than speed. A driver without relaxed ordering ignores the flag.
static void add_relaxed(struct verbs_region *region, const struct net_memory *memory)
{
    if (!settings.verbs_relaxed_ordering || (!memory->device && rdma_memlock_is_limited()))
        return;
    for (int nic = 0; nic < verbs.side.n_rails; nic++) {
        int access =
            (access_on(nic, true) & ~IBV_ACCESS_REMOTE_ATOMIC) | IBV_ACCESS_RELAXED_ORDERING;
        region->registrations[VERBS_RELAXED][nic] =
            register_on(&verbs.nics[nic], memory, access, &(int){0});
        if (!region->registrations[VERBS_RELAXED][nic])
            log_debug("%s does without relaxed ordering: %s", verbs.nics[nic].port.location.name,
                      strerror(errno));
    }
}

static void collect_keys(struct verbs_region *region, const struct net_memory *memory)
{
    uint64_t keys[RDMA_MAX_RAILS] = {0};
    for (int nic = 0; nic < VERBS_MAX_NICS && region->registrations[VERBS_STRICT][nic]; nic++) {
        const struct ibv_mr *strict = region->registrations[VERBS_STRICT][nic];
        const struct ibv_mr *relaxed = region->registrations[VERBS_RELAXED][nic];
        if (!relaxed)
            relaxed = strict;
        region->local_keys[VERBS_STRICT][nic] = strict->lkey;
        region->local_keys[VERBS_RELAXED][nic] = relaxed->lkey;
        if (nic < verbs.side.n_rails)
            keys[nic] = (uint64_t)relaxed->rkey << 32 | strict->rkey;
    }
    region->base = (struct net_region){*memory, rdma_make_key((uintptr_t)memory->base, keys)};
}

struct verbs_region *verbs_register(const struct net_memory *memory, enum verbs_use use,
                                    struct net_reason *why)
{
    struct verbs_region *region = must_allocate(1, sizeof(*region));
    for (int nic = 0; nic < (use == VERBS_RECEIVING ? 1 : verbs.side.n_nics); nic++) {
        if (!add_strict(region, memory, nic, use == VERBS_FOR_PEERS, why)) {
            verbs_deregister(&region->base);
            return NULL;
        }
    }
    if (use == VERBS_FOR_PEERS)
        add_relaxed(region, memory);
    collect_keys(region, memory);
    return region;
}

void verbs_deregister(struct net_region *base)
{
    struct verbs_region *region = CONTAINER_OF(base, struct verbs_region, base);
    for (int ordering = 0; ordering < VERBS_ORDERINGS; ordering++)
        for (int nic = 0; nic < VERBS_MAX_NICS; nic++)
            if (region->registrations[ordering][nic])
                ibv.dereg_mr(region->registrations[ordering][nic]);
    free(region);
}
