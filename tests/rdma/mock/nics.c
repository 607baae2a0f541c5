// The mock's devices, ports and registrations.
#include <endian.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "internal.h"

#define MAX_REGIONS 1024

struct mock_verbs mock_verbs = {.n_nics = 2,
                                .vendor = MOCK_MELLANOX,
                                .pkeys = {0xffff},
                                .port_state = IBV_PORT_ACTIVE,
                                .max_inline = 220};

static struct ibv_device nics[MOCK_NICS];

struct context {
    struct ibv_context shown;
    int pairs;
    enum ibv_event_type event;
};

static struct context *last_opened[MOCK_NICS];

// A region's keys are its index.
static struct region {
    struct ibv_mr shown;
    int access;
    atomic_bool taken;
} regions[MAX_REGIONS];

__attribute__((constructor)) static void name_nics(void)
{
    for (int nic = 0; nic < MOCK_NICS; nic++) {
        nics[nic].node_type = IBV_NODE_CA;
        nics[nic].transport_type = IBV_TRANSPORT_IB;
        snprintf(nics[nic].name, sizeof(nics[nic].name), "mock%d", nic);
    }
}

__attribute__((constructor)) static void read_vendor(void)
{
    const char *number = getenv("FERRY_TEST_MOCK_VENDOR");
    if (number)
        mock_verbs.vendor = (enum mock_vendor)strtol(number, NULL, 0);
}

bool has_srq(void)
{
    return mock_verbs.vendor != MOCK_INTEL && mock_verbs.vendor != MOCK_MICROSOFT;
}

int nic_of(const struct ibv_context *context)
{
    return (int)(context->device - nics);
}

uint16_t lid_of(int nic)
{
    uint16_t lid = 1;
    for (int other = 0; other < nic; other++)
        lid += mock_verbs.network[other] == mock_verbs.network[nic];
    return mock_verbs.is_ethernet ? 0 : lid;
}

int nic_named_by(const struct ibv_ah_attr *route)
{
    const uint8_t *gid = route->grh.dgid.raw;
    if (!route->is_global)
        return -1;
    return gid[0] == 0xfe ? gid[15] - 1 : gid[14];
}

// Switches go by the LID alone. A port drops a packet that has another's GID.
int nic_at_end_of(const struct ibv_ah_attr *route, int from)
{
    if (mock_verbs.routes_ipv4_only && route->grh.dgid.raw[0] == 0xfe)
        return -1;
    for (int nic = 0; nic < mock_verbs.n_nics; nic++)
        if (mock_verbs.network[nic] == mock_verbs.network[from] && lid_of(nic) == route->dlid &&
            (!route->is_global || nic_named_by(route) == nic))
            return nic;
    return -1;
}

int next_bond_member(struct ibv_context *context)
{
    return ((struct context *)context)->pairs++ % MOCK_BOND_MEMBERS;
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
    if (IS_REFUSED)
        return NULL;
    static struct ibv_device *list[MOCK_NICS + 1];
    for (int nic = 0; nic < MOCK_NICS; nic++) {
        list[nic] = nic < mock_verbs.n_nics ? &nics[nic] : NULL;
        snprintf(nics[nic].ibdev_path, sizeof(nics[nic].ibdev_path), "%s/mock%d",
                 mock_verbs.sysfs ? mock_verbs.sysfs : "/nonexistent", nic);
    }
    *num_devices = mock_verbs.n_nics;
    return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
    (void)list;
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    if (IS_REFUSED)
        return NULL;
    last_opened[device - nics] = calloc(1, sizeof(struct context));
    struct ibv_context *context = &last_opened[device - nics]->shown;
    context->device = device;
    context->async_fd = eventfd(0, EFD_CLOEXEC);
    queues_fill_functions(&context->ops);
    return context;
}

int ibv_close_device(struct ibv_context *context)
{
    CHECK_EQUAL(mock_verbs.unacknowledged_events, 0);
    close(context->async_fd);
    free(context);
    return 0;
}

void mock_raise(int nic, enum ibv_event_type type)
{
    last_opened[nic]->event = type;
    eventfd_write(last_opened[nic]->shown.async_fd, 1);
}

int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    eventfd_t count;
    if (eventfd_read(context->async_fd, &count) != 0)
        return -1;
    *event = (struct ibv_async_event){.event_type = ((struct context *)context)->event};
    mock_verbs.unacknowledged_events++;
    return 0;
}

void ibv_ack_async_event(struct ibv_async_event *event)
{
    (void)event;
    mock_verbs.unacknowledged_events--;
}

const char *ibv_event_type_str(enum ibv_event_type event)
{
    return event == IBV_EVENT_CQ_ERR ? "CQ error" : "some event";
}

int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    if (IS_REFUSED)
        return errno;
    (void)context;
    *device_attr = (struct ibv_device_attr){
        .phys_port_cnt = 1,
        .vendor_id = mock_verbs.vendor,
        .atomic_cap = mock_verbs.vendor == MOCK_BROADCOM ? IBV_ATOMIC_GLOB : IBV_ATOMIC_HCA,
        .max_cqe = 1 << 20,
        .max_srq = has_srq() ? 64 : 0,
        .max_srq_wr = has_srq() ? MOCK_SRQ_LIMIT : 0,
        .max_qp_rd_atom = MOCK_READS,
        .max_qp_init_rd_atom = 2 * MOCK_READS};
    return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                   struct _compat_ibv_port_attr *port_attr)
{
    if (IS_REFUSED)
        return errno;
    CHECK_EQUAL(port_num, 1);
    *(struct ibv_port_attr *)port_attr = (struct ibv_port_attr){
        .state = mock_verbs.port_state,
        .active_mtu = IBV_MTU_4096,
        .gid_tbl_len = 8,
        .pkey_tbl_len = MOCK_PKEYS,
        .lid = lid_of(nic_of(context)),
        .sm_lid = mock_verbs.manager_lid[nic_of(context)],
        .link_layer = mock_verbs.is_ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
        .flags = mock_verbs.needs_grh ? IBV_QPF_GRH_REQUIRED : 0};
    return 0;
}

int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
                      struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size)
{
    CHECK(port_num == 1 && flags == 0 && entry_size == sizeof(*entry));
    if (mock_verbs.has_addresses && gid_index == 1) {
        *entry = (struct ibv_gid_entry){
            .gid.raw = {[10] = 0xff, 0xff, 10, 0, (uint8_t)nic_of(context), 1},
            .gid_type = IBV_GID_TYPE_ROCE_V2,
            .ndev_ifindex = 1};
        return 0;
    }
    *entry = (struct ibv_gid_entry){.gid.raw = {0xfe, 0x80, [15] = (uint8_t)(nic_of(context) + 1)},
                                    .gid_type = IBV_GID_TYPE_IB};
    if (mock_verbs.is_ethernet) {
        entry->gid_type = mock_verbs.has_roce_v1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
        entry->ndev_ifindex = 1;
    }
    return gid_index == 0 ? 0 : ENODATA;
}

int ibv_query_pkey(struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey)
{
    (void)context;
    CHECK(port_num == 1 && index >= 0 && index < MOCK_PKEYS);
    *pkey = htobe16(mock_verbs.pkeys[index]);
    return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    if (IS_REFUSED)
        return NULL;
    struct ibv_pd *domain = calloc(1, sizeof(*domain));
    domain->context = context;
    return domain;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    for (int key = 0; key < MAX_REGIONS; key++)
        CHECK(regions[key].shown.pd != pd);
    free(pd);
    return 0;
}

static struct ibv_mr *add_region(struct ibv_pd *domain, void *base, size_t length, int access)
{
    if (access & IBV_ACCESS_RELAXED_ORDERING) {
        errno = mock_verbs.relaxed_error;
        if (errno)
            return NULL;
        mock_verbs.counts.relaxed_regions++;
    }
    uint32_t key = 1;
    while (atomic_exchange(&regions[key].taken, true))
        CHECK(++key < MAX_REGIONS);
    regions[key].shown = (struct ibv_mr){domain->context, domain, base, length, 0, key, key};
    regions[key].access = access;
    return &regions[key].shown;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned int access)
{
    CHECK_EQUAL(iova, (uintptr_t)addr);
    if (IS_REFUSED)
        return NULL;
    errno = (uintptr_t)addr <= 4096 ? EFAULT : mock_verbs.registration_error;
    if (errno)
        return NULL;
    mock_verbs.counts.by_address++;
    return add_region(pd, addr, length, (int)access);
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
                                 int fd, int access)
{
    CHECK(fd >= 0 && offset % 4096 == iova % 4096);
    errno = mock_verbs.dmabuf_error;
    if (errno)
        return NULL;
    mock_verbs.counts.by_dmabuf++;
    mock_verbs.dmabuf_offset = offset;
    return add_region(pd, (void *)(uintptr_t)iova, length, access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    mr->pd = NULL;
    regions[mr->lkey].taken = false;
    return 0;
}

bool region_is_relaxed(uint32_t key)
{
    return regions[key].access & IBV_ACCESS_RELAXED_ORDERING;
}

bool region_allows(const struct ibv_pd *domain, uint32_t key, uint64_t address, size_t length,
                   int access)
{
    const struct region *region = &regions[key % MAX_REGIONS];
    uint64_t offset = address - (uintptr_t)region->shown.addr;
    return region->shown.pd == domain && (region->access & access) == access &&
           offset <= region->shown.length && length <= region->shown.length - offset;
}

const char *ibv_wc_status_str(enum ibv_wc_status status)
{
    return status == IBV_WC_REM_ACCESS_ERR ? "remote access error" : "some error";
}
