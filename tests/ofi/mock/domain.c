// A device's domain, and the registration of memory.
#include <dlfcn.h>
#include <fcntl.h>
#include <rdma/fi_atomic.h>
#include <string.h>

#include "internal.h"

#define FLAG_DMABUF (UINT64_C(1) << 40)
#define CXI_SET_OPTIMIZED_MRS (-(0xccc << 16) + 5)

// Two structures as libfabric 2.6 has them.
struct newest_mr_attr {
    uint64_t up_to_device[10];
    void *hmem_data;
    size_t page_size;
    const struct fid_mr *base_mr;
    size_t sub_mr_cnt;
};

struct newest_mr_dmabuf {
    int fd;
    uint64_t offset;
    size_t len;
    char *base_addr;
};

static int close_region(struct fid *fid)
{
    struct region *region = (struct region *)fid;
    if (region->endpoint)
        region->endpoint->regions--;
    CHECK_EQUAL(fi_close(&region->real->fid), 0);
    free(region);
    return 0;
}

static int bind_region(struct fid *fid, struct fid *endpoint, uint64_t flags)
{
    struct region *region = (struct region *)fid;
    CHECK(ties_memory_to_endpoint() && !region->endpoint && !flags);
    region->endpoint = (struct endpoint *)endpoint;
    CHECK(region->endpoint->domain == region->domain);
    region->endpoint->regions++;
    return 0;
}

static int enable_region(struct fid *fid, int command, void *argument)
{
    struct region *region = (struct region *)fid;
    CHECK(command == FI_ENABLE && !argument && region->endpoint);
    region->fid.key = fi_mr_key(region->real);
    return 0;
}

// Without the stand-in driver, a test's GPU memory is host memory.
static char *find_on_bus(const struct region *region, bool has_dmabuf)
{
    if (!region->device)
        return region->base;
    if (mock_fabric.no_peermem && !has_dmabuf)
        return NULL;
    void *(*translate)(const void *, size_t, bool) = dlsym(RTLD_DEFAULT, "standin_bus_address");
    return translate ? translate(region->base, region->length, has_dmabuf) : region->base;
}

static void read_range(struct region *region, const struct fi_mr_attr *attr, bool has_dmabuf)
{
    const struct newest_mr_dmabuf *dmabuf = (const void *)attr->mr_iov;
    // Before 2.6, cxi takes the description for an iovec.
    CHECK(!has_dmabuf || !mock_fabric.cxi || mock_fabric.version >= FI_VERSION(2, 6));
    CHECK(!has_dmabuf || fcntl(dmabuf->fd, F_GETFD) >= 0);
    region->base = has_dmabuf ? dmabuf->base_addr + dmabuf->offset : attr->mr_iov->iov_base;
    region->length = has_dmabuf ? dmabuf->len : attr->mr_iov->iov_len;
    region->device = attr->iface == FI_HMEM_CUDA;
    region->bus_address = find_on_bus(region, has_dmabuf);
}

static int register_really(struct region *region, uint64_t access)
{
    static _Atomic uint16_t serial;
    uint64_t key =
        (uintptr_t)region->base << KEY_SERIAL_BITS | (uint16_t)(2 * serial++ + region->device);
    CHECK_EQUAL(fi_mr_reg(region->domain->real, region->bus_address, region->length, access, 0, key,
                          0, &region->real, NULL),
                0);
    region->fid.key = ties_memory_to_endpoint() ? FI_KEY_NOTAVAIL : key;
    region->fid.mem_desc = region;
    return 0;
}

static int register_memory(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
                           struct fid_mr **opened)
{
    static struct fi_ops ops = {sizeof(ops), .close = close_region, .bind = bind_region,
                                .control = enable_region};
    struct domain *domain = (struct domain *)fid;
    if (flags & ~(domain->api_version >= FI_VERSION(1, 20) ? FLAG_DMABUF : 0))
        return -FI_EBADFLAGS;
    const struct newest_mr_attr *newest = (const void *)attr;
    if (domain->api_version >= FI_VERSION(2, 0))
        CHECK(!newest->hmem_data && !newest->page_size && !newest->base_mr && !newest->sub_mr_cnt);
    struct region *region = allocate(sizeof(*region));
    *region = (struct region){.fid.fid.ops = &ops, .domain = domain};
    read_range(region, attr, flags & FLAG_DMABUF);
    CHECK(domain->hmem || !region->device);
    if (!region->bus_address) {
        free(region);
        return -FI_EFAULT;
    }
    mock_fabric.dmabufs += (flags & FLAG_DMABUF) != 0;
    mock_fabric.optimized_regions += domain->optimized;
    *opened = &region->fid;
    return register_really(region, attr->access);
}

static int close_domain(struct fid *fid)
{
    CHECK_EQUAL(fi_close(&((struct domain *)fid)->real->fid), 0);
    free(fid);
    return 0;
}

static int control_domain(struct fid *fid, int command, void *argument)
{
    CHECK(mock_fabric.cxi && command == CXI_SET_OPTIMIZED_MRS);
    ((struct domain *)fid)->optimized = *(bool *)argument;
    return 0;
}

static int enable_hybrid_mr_desc(struct fid *fid, bool enable)
{
    ((struct domain *)fid)->takes_descriptors = enable;
    return 0;
}

static int open_extension(struct fid *fid, const char *name, uint64_t flags, void **ops,
                          void *context)
{
    static struct {
        void *cntr_read, *topology;
        int (*enable_hybrid_mr_desc)(struct fid *fid, bool enable);
    } extension = {.enable_hybrid_mr_desc = enable_hybrid_mr_desc};
    (void)fid, (void)flags, (void)context;
    CHECK(mock_fabric.cxi && strcmp(name, "dom_ops_v3") == 0);
    *ops = &extension;
    return 0;
}

static int open_addresses(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **opened,
                          void *context)
{
    return fi_av_open(((struct domain *)fid)->real, attr, opened, context);
}

static int query_atomic(struct fid_domain *fid, enum fi_datatype datatype, enum fi_op op,
                        struct fi_atomic_attr *attr, uint64_t flags)
{
    return fi_query_atomic(((struct domain *)fid)->real, datatype, op, attr, flags);
}

int open_domain(struct fid_fabric *real, const struct fi_info *info, struct fid_domain **opened)
{
    static struct fi_ops base_ops = {sizeof(base_ops), .close = close_domain,
                                     .control = control_domain, .ops_open = open_extension};
    static struct fi_ops_domain ops = {sizeof(ops), .av_open = open_addresses,
                                       .cq_open = open_queue, .endpoint = open_endpoint,
                                       .query_atomic = query_atomic};
    static struct fi_ops_mr memory_ops = {sizeof(memory_ops), .regattr = register_memory};
    struct domain *domain = allocate(sizeof(*domain));
    *domain = (struct domain){.fid = {.fid.ops = &base_ops, .ops = &ops, .mr = &memory_ops},
                              .device = (int)strtol(info->domain_attr->name + 3, NULL, 10),
                              .api_version = info->fabric_attr->api_version,
                              .hmem = info->caps & FI_HMEM,
                              .shm = !mock_fabric.cxi && (info->caps & FI_LOCAL_COMM),
                              .optimized = mock_fabric.cxi,
                              .takes_descriptors = !mock_fabric.cxi};
    mock_fabric.shm_domains += domain->shm;
    *opened = &domain->fid;
    return fi_domain(real, real_info, &domain->real, NULL);
}
