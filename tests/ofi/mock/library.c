// The library's functions: its options, the devices that it offers, and the fabric.
#include <dlfcn.h>
#include <string.h>

#include "internal.h"

struct mock_fabric mock_fabric;
struct fi_info *real_info;

static void *real(const char *name)
{
    const char *path = getenv("FERRY_TEST_LIBFABRIC");
    void *library = dlopen(path ? path : REAL_LIBFABRIC, RTLD_NOW | RTLD_NODELETE);
    CHECK(library && dlsym(library, name));
    return dlsym(library, name);
}

#define REAL(function) ((__typeof__(function) *)real(#function))

// What follows the option's name, or NULL.
static const char *option(const char *name)
{
    const char *options = getenv("FERRY_TEST_FABRIC");
    const char *found = options ? strstr(options, name) : NULL;
    return found ? found + strlen(name) : NULL;
}

static int own_pe(void)
{
    const char *rank = getenv("FERRY_RANK");
    return rank ? (int)strtol(rank, NULL, 10) : 0;
}

static int number(const char *name, int otherwise)
{
    const char *value = option(name);
    for (int pe = own_pe(); value && pe > 0 && value[strcspn(value, ":,")] == ':'; pe--)
        value = strchr(value, ':') + 1;
    return value ? (int)strtol(value, NULL, 10) : otherwise;
}

static bool holds_here(const char *name)
{
    const char *value = option(name);
    return value && (*value != '=' || strtol(value + 1, NULL, 10) == own_pe());
}

static uint32_t version_in(const char *name, uint32_t otherwise)
{
    const char *value = option(name);
    return value ? FI_VERSION((uint32_t)number(name, 0),
                              (uint32_t)strtol(strchr(value, '.') + 1, NULL, 10))
                 : otherwise;
}

__attribute__((constructor)) static void read_options(void)
{
    mock_fabric.cxi = option("cxi");
    mock_fabric.devices = number("devices=", 1);
    mock_fabric.per_gpu = number("per-gpu=", 4);
    mock_fabric.version = version_in("version=", FI_VERSION(2, 6));
    mock_fabric.provider_api = version_in("provider-api=", UINT32_MAX);
    mock_fabric.send_queue = (size_t)number("send-queue=", mock_fabric.cxi ? 1024 : 4096);
    mock_fabric.max_queue = (size_t)number("max-queue=", 32768);
    mock_fabric.needs_cuda = holds_here("needs-cuda");
    mock_fabric.no_peermem = holds_here("no-peermem");
    mock_fabric.blocked = holds_here("blocked");
    mock_fabric.no_rdma = holds_here("no-rdma");
    mock_fabric.any_endpoint = holds_here("any-endpoint");
}

static void find_real_info(void)
{
    struct fi_info *hints = REAL(fi_dupinfo)(NULL);
    hints->caps = FI_MSG | FI_RMA | (mock_fabric.cxi ? FI_ATOMIC : 0);
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_SAFE;
    hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    CHECK_EQUAL(REAL(fi_getinfo)(FI_VERSION(1, 9), "127.0.0.1", NULL, FI_SOURCE, hints, &real_info),
                0);
    CHECK(strncmp(real_info->fabric_attr->prov_name, "tcp", 3) == 0);
    REAL(fi_freeinfo)(hints);
}

static int keep_nic(struct fid *fid)
{
    (void)fid;
    return 0;
}

static int share_nic(struct fid *fid, int command, void *copy)
{
    CHECK_EQUAL(command, FI_DUP);
    *(struct fid **)copy = fid;
    return 0;
}

static struct fid_nic *nic_of(int device)
{
    static struct fi_ops ops = {sizeof(ops), .close = keep_nic, .control = share_nic};
    static struct {
        struct fid_nic nic;
        struct fi_device_attr device;
        struct fi_bus_attr bus;
        char name[16];
    } nics[MOCK_MAX_DEVICES];
    __typeof__(*nics) *own = &nics[device];
    snprintf(own->name, sizeof(own->name), "%s%d", mock_fabric.cxi ? "cxi" : "efa", device);
    own->device.name = own->name;
    own->bus = (struct fi_bus_attr){FI_BUS_PCI, .attr.pci.bus_id =
                                                    (uint8_t)mock_bus(device, mock_fabric.per_gpu)};
    own->nic =
        (struct fid_nic){.fid.ops = &ops, .device_attr = &own->device, .bus_attr = &own->bus};
    return &own->nic;
}

static void rename_to(char **name, const char *first, const char *second)
{
    free(*name);
    CHECK(asprintf(name, "%s%s", first, second) > 0);
}

static int memory_modes(void)
{
    if (!mock_fabric.cxi)
        return FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
    return FI_MR_ALLOCATED | FI_MR_PROV_KEY | (ties_memory_to_endpoint() ? FI_MR_ENDPOINT : 0);
}

static struct fi_info *offer(uint32_t version, uint64_t caps, int device, const char *fabric)
{
    struct fi_info *info = REAL(fi_dupinfo)(real_info);
    if (info->nic)
        fi_close(&info->nic->fid);
    info->nic = nic_of(device);
    rename_to(&info->fabric_attr->prov_name, mock_fabric.cxi ? "cxi" : "efa", "");
    rename_to(&info->fabric_attr->name, fabric, "");
    rename_to(&info->domain_attr->name, info->nic->device_attr->name,
              mock_fabric.cxi ? "" : "-rdm");
    info->fabric_attr->api_version = version;
    info->caps = caps;
    info->tx_attr->msg_order = info->rx_attr->msg_order = 0;
    info->tx_attr->size = mock_fabric.send_queue;
    info->rx_attr->size = RECEIVE_QUEUE;
    info->domain_attr->cq_data_size = mock_fabric.cxi ? 8 : 4;
    info->domain_attr->mr_mode = memory_modes();
    return info;
}

EXPORT int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
                      const struct fi_info *hints, struct fi_info **info)
{
    CHECK(!node && !service && !flags);
    mock_fabric.api_version = version;
    if (version > mock_fabric.version)
        return -FI_ENOSYS;
    if (version > mock_fabric.provider_api)
        return -FI_ENODATA;
    // The EFA of a p4d has device RDMA, and with it GPU memory, only from this version.
    if ((memory_modes() & ~hints->domain_attr->mr_mode) ||
        (!mock_fabric.cxi && (hints->caps & FI_HMEM) && version < FI_VERSION(1, 18)))
        return -FI_ENODATA;
    if (!real_info)
        find_real_info();
    const char *const *fabric = mock_fabric.cxi ? (const char *[]){"cxi", NULL}
                                                : (const char *[]){"efa-direct", "efa", NULL};
    for (; *fabric; fabric++)
        for (int device = 0; device < mock_fabric.devices; device++, info = &(*info)->next)
            *info = offer(version, hints->caps, device, *fabric);
    return 0;
}

EXPORT uint32_t fi_version(void)
{
    return mock_fabric.version;
}

EXPORT struct fi_info *fi_dupinfo(const struct fi_info *info)
{
    return REAL(fi_dupinfo)(info);
}

EXPORT void fi_freeinfo(struct fi_info *info)
{
    REAL(fi_freeinfo)(info);
}

EXPORT const char *fi_strerror(int errnum)
{
    return REAL(fi_strerror)(errnum);
}

struct fabric {
    struct fid_fabric fid;
    struct fid_fabric *real;
};

static int close_fabric(struct fid *fid)
{
    CHECK_EQUAL(fi_close(&((struct fabric *)fid)->real->fid), 0);
    free(fid);
    return 0;
}

static int domain(struct fid_fabric *fid, struct fi_info *info, struct fid_domain **opened,
                  void *context)
{
    (void)context;
    return open_domain(((struct fabric *)fid)->real, info, opened);
}

static int try_wait(struct fid_fabric *fid, struct fid **queues, int count)
{
    CHECK_EQUAL(count, 1);
    return queue_try_wait(((struct fabric *)fid)->real, (struct queue *)queues[0]);
}

EXPORT int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
    static struct fi_ops base_ops = {sizeof(base_ops), .close = close_fabric};
    static struct fi_ops_fabric ops = {sizeof(ops), .domain = domain, .trywait = try_wait};
    CHECK(strcmp(attr->name, "efa-direct") != 0);
    struct fabric *own = allocate(sizeof(*own));
    own->fid = (struct fid_fabric){.fid.ops = &base_ops, .ops = &ops};
    *fabric = &own->fid;
    return REAL(fi_fabric)(real_info->fabric_attr, &own->real, context);
}
