// A libfabric that passes everything on to the real one, but whose providers claim as little as
// EFA's: no order and no atomics. Ferry then has to hold an active message until the writes before
// it have been reported at the target, which it never does on providers that keep order.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "support/check.h"

static void *real(const char *name)
{
    void *library = dlopen(REAL_LIBFABRIC, RTLD_NOW | RTLD_NODELETE);
    CHECK(library && dlsym(library, name));
    return dlsym(library, name);
}

#define REAL(function) ((__typeof__(function) *)real(#function))

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
               const struct fi_info *hints, struct fi_info **info)
{
    if (hints->caps & FI_ATOMIC)
        return -FI_ENODATA;
    int error = REAL(fi_getinfo)(version, node, service, flags, hints, info);
    for (struct fi_info *each = error ? NULL : *info; each; each = each->next)
        each->tx_attr->msg_order = each->rx_attr->msg_order = 0;
    return error;
}

uint32_t fi_version(void)
{
    return REAL(fi_version)();
}

struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    return REAL(fi_fabric)(attr, fabric, context);
}

const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror)(errnum);
}
