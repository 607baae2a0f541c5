// Registration: on every open port for local use, and on the rails for peers too.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "net/rdma/system.h"
#include "net/verbs/verbs.h"

// Relaxed ordering is left off: it would let a write pass the one before it on the bus.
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

static struct ibv_mr *register_on(const struct verbs_nic *nic, const struct net_memory *memory,
                                  int access)
{
    if (memory->dmabuf >= 0 && ibv.reg_dmabuf_mr) {
        struct ibv_mr *registration =
            ibv.reg_dmabuf_mr(nic->pd, memory->dmabuf_offset, memory->length,
                              (uintptr_t)memory->base, memory->dmabuf, access);
        if (registration)
            return registration;
        log_debug("%s takes no dma-buf (%s); registering by address", nic->port.location.name,
                  strerror(errno));
    }
    return ibv.reg_mr(nic->pd, memory->base, memory->length, access);
}

struct verbs_region *verbs_register(const struct net_memory *memory, bool for_peers,
                                    struct net_reason *why)
{
    struct verbs_region *region = must_allocate(1, sizeof(*region));
    uint64_t keys[RDMA_MAX_RAILS] = {0};
    for (int nic = 0; nic < verbs.side.n_nics; nic++) {
        struct ibv_mr *registration =
            register_on(&verbs.nics[nic], memory, access_on(nic, for_peers));
        if (!registration) {
            rdma_explain_registration(verbs.nics[nic].port.location.name, memory, errno,
                                      strerror(errno), why);
            verbs_deregister(&region->base);
            return NULL;
        }
        region->registrations[nic] = registration;
        region->local_keys[nic] = registration->lkey;
        if (nic < verbs.side.n_rails)
            keys[nic] = registration->rkey;
    }
    region->base = (struct net_region){*memory, rdma_make_key((uintptr_t)memory->base, keys)};
    return region;
}

void verbs_deregister(struct net_region *base)
{
    struct verbs_region *region = CONTAINER_OF(base, struct verbs_region, base);
    for (int nic = 0; nic < VERBS_MAX_NICS; nic++)
        if (region->registrations[nic])
            ibv.dereg_mr(region->registrations[nic]);
    free(region);
}
