// Tries GPU memory with real transfers, as a registration can succeed where the NIC cannot reach
// the GPU. It uses a port of its own, so that a failure harms no link and no proxy sees its
// completions.
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/awake.h"
#include "base/log.h"
#include "base/settings.h"
#include "net/ofi/ofi.h"

// Longer than what a provider copies with the CPU.
#define PROBE_BYTES ((size_t)64 << 10)

struct probe {
    struct ofi_port port;
    fi_addr_t self;
    struct net_memory gpu, host;
    struct fid_mr *gpu_registration, *host_registration;
    struct fi_context2 context;
    uint64_t deadline;
    struct net_reason cause;
};

static bool address_self(struct probe *probe)
{
    char address[OFI_ADDRESS_BYTES];
    size_t length = sizeof(address);
    return (fi_getname(&probe->port.endpoint->fid, address, &length) == 0 &&
            fi_av_insert(probe->port.addresses, address, 1, &probe->self, 0, NULL) == 1) ||
           net_refuse(&probe->cause, "its own address is refused");
}

// Where the GPU is the local side, the provider uses its descriptor, and otherwise its key.
static ssize_t post(struct probe *probe, enum rdma_opcode opcode, bool gpu_is_local)
{
    struct iovec local = {gpu_is_local ? probe->gpu.base : probe->host.base, probe->gpu.length};
    void *descriptor =
        fi_mr_desc(gpu_is_local ? probe->gpu_registration : probe->host_registration);
    struct fi_rma_iov remote = {
        ofi_remote_address(gpu_is_local ? &probe->host : &probe->gpu), probe->gpu.length,
        fi_mr_key(gpu_is_local ? probe->host_registration : probe->gpu_registration)};
    struct fi_msg_rma message = {.msg_iov = &local,
                                 .desc = &descriptor,
                                 .iov_count = 1,
                                 .addr = probe->self,
                                 .rma_iov = &remote,
                                 .rma_iov_count = 1,
                                 .context = &probe->context};
    return opcode == RDMA_READ
               ? fi_readmsg(probe->port.endpoint, &message, FI_COMPLETION)
               : fi_writemsg(probe->port.endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

static bool transfer(struct probe *probe, enum rdma_opcode opcode, bool gpu_is_local)
{
    ssize_t posted = -FI_EAGAIN;
    while (awake_now() < probe->deadline) {
        if (posted == -FI_EAGAIN)
            posted = post(probe, opcode, gpu_is_local);
        struct fi_cq_data_entry entry;
        ssize_t found = posted == 0 || posted == -FI_EAGAIN
                            ? fi_cq_read(probe->port.completions, &entry, 1)
                            : posted;
        if (found == 1)
            return true;
        if (found == -FI_EAVAIL) {
            ofi_read_error(probe->port.completions, &probe->cause);
            return false;
        }
        if (found < 0 && found != -FI_EAGAIN)
            return net_refuse(&probe->cause, "%s", libfabric.strerror((int)-found));
        sched_yield();
    }
    return net_refuse(&probe->cause, "nothing completes within FERRY_CONNECT_TIMEOUT");
}

// Fills the GPU memory with `value`, and fetches it back.
static bool round_trip(struct probe *probe, bool gpu_is_local, uint8_t value)
{
    uint8_t *bytes = probe->host.base;
    memset(bytes, value, probe->gpu.length);
    if (!transfer(probe, gpu_is_local ? RDMA_READ : RDMA_WRITE, gpu_is_local))
        return false;
    memset(bytes, ~value, probe->gpu.length);
    if (!transfer(probe, gpu_is_local ? RDMA_WRITE : RDMA_READ, gpu_is_local))
        return false;
    for (size_t i = 0; i < probe->gpu.length; i++)
        if (bytes[i] != value)
            return net_refuse(&probe->cause, "the data is wrong");
    return true;
}

static bool run(struct probe *probe, const struct ofi_rail *rail, struct net_reason *why_not)
{
    if (!ofi_open_port(rail, &probe->port, why_not))
        return false;
    probe->gpu_registration = ofi_register_on(rail, &probe->port, &probe->gpu, true, why_not);
    if (!probe->gpu_registration)
        return false;
    probe->host_registration = ofi_register_on(rail, &probe->port, &probe->host, true, why_not);
    if (!probe->host_registration)
        return false;
    probe->deadline = awake_now() + clock_span(settings.connect_timeout);
    // The local side goes first. EFA without RDMA cannot copy into the GPU, and then fails a read,
    // but aborts the process at a write.
    return (address_self(probe) && round_trip(probe, true, 0xa5) && round_trip(probe, false, 0)) ||
           net_refuse(why_not,
                      "%s registers GPU memory but cannot transfer it: %.120s; check that neither "
                      "the IOMMU, PCIe ACS nor FI_EFA_USE_DEVICE_RDMA=0 keeps the NIC from the GPU",
                      rail->device, probe->cause.text);
}

// With FI_MR_ENDPOINT, memory has to go before its endpoint. Otherwise the endpoint goes first, and
// takes with it any operation that is stuck.
static void clean_up(struct probe *probe)
{
    if (!ofi_needs(FI_MR_ENDPOINT))
        ofi_close_port(&probe->port);
    OFI_CLOSE(probe->gpu_registration);
    OFI_CLOSE(probe->host_registration);
    ofi_close_port(&probe->port);
    free(probe->host.base);
}

bool ofi_probe(const struct ofi_rail *rail, const struct net_memory *memory,
               struct net_reason *why_not)
{
    struct probe probe = {
        .gpu = *memory,
        .host = {.base = must_allocate(1, PROBE_BYTES), .length = PROBE_BYTES, .dmabuf = -1}};
    probe.gpu.length = min_size(memory->length, PROBE_BYTES);
    bool works = run(&probe, rail, why_not);
    clean_up(&probe);
    return works;
}
