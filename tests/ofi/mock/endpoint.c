// An endpoint's life and options.
#include <rdma/fi_cm.h>

#include "internal.h"

#define OPTION_CUDA_API_PERMITTED (FI_OPT_RX_SIZE + 3)

static int close_endpoint(struct fid *fid)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    CHECK_EQUAL(endpoint->regions, 0);
    endpoint_drop_operations(endpoint);
    CHECK_EQUAL(fi_close(&endpoint->real->fid), 0);
    free(endpoint);
    return 0;
}

static int bind_endpoint(struct fid *fid, struct fid *other, uint64_t flags)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    if (other->fclass != FI_CLASS_CQ)
        return fi_ep_bind(endpoint->real, other, flags);
    endpoint->queue = (struct queue *)other;
    endpoint->queue->endpoint = endpoint;
    return fi_ep_bind(endpoint->real, &endpoint->queue->real->fid, flags);
}

static int control_endpoint(struct fid *fid, int command, void *argument)
{
    return fi_control(&((struct endpoint *)fid)->real->fid, command, argument);
}

static int set_option(fid_t fid, int level, int name, const void *value, size_t size)
{
    if (level != FI_OPT_ENDPOINT || name != OPTION_CUDA_API_PERMITTED ||
        mock_fabric.version < FI_VERSION(1, 18))
        return -FI_ENOPROTOOPT;
    CHECK_EQUAL(size, sizeof(bool));
    if (mock_fabric.needs_cuda)
        return -FI_EOPNOTSUPP;
    ((struct endpoint *)fid)->may_call_cuda = *(const bool *)value;
    return 0;
}

static ssize_t cancel(fid_t fid, void *context)
{
    return fi_cancel(&((struct endpoint *)fid)->real->fid, context);
}

static int get_name(fid_t fid, void *address, size_t *length)
{
    return fi_getname(&((struct endpoint *)fid)->real->fid, address, length);
}

int open_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened,
                  void *context)
{
    static struct fi_ops base_ops = {sizeof(base_ops), .close = close_endpoint,
                                     .bind = bind_endpoint, .control = control_endpoint};
    static struct fi_ops_ep ops = {sizeof(ops), .cancel = cancel, .setopt = set_option};
    static struct fi_ops_cm names = {sizeof(names), .getname = get_name};
    struct endpoint *endpoint = allocate(sizeof(*endpoint));
    endpoint->fid = (struct fid_ep){.fid.ops = &base_ops,
                                    .ops = &ops,
                                    .cm = &names,
                                    .msg = &message_ops,
                                    .rma = &rma_ops,
                                    .atomic = &atomic_ops};
    endpoint->domain = (struct domain *)fid;
    endpoint->may_call_cuda =
        mock_fabric.cxi || info->fabric_attr->api_version >= FI_VERSION(1, 18);
    *opened = &endpoint->fid;
    return fi_endpoint(endpoint->domain->real, real_info, &endpoint->real, context);
}
