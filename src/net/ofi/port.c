// A port: one reliable, connectionless libfabric endpoint, with its completion queue and addresses.
#include "boot/boot.h"
#include "net/ofi/ofi.h"

// The most reports of peers' writes that a completion queue keeps room for, and the fewest that are
// worth trying for.
#define MAX_LANDINGS 16384
#define MIN_LANDINGS 64

// The places in a completion queue that a port's own sends and receives may take.
static size_t own_completions(const struct fi_info *info)
{
    if (ofi.traits->queue_size)
        return ofi.traits->queue_size();
    if (ofi.traits->fills_queues)
        return info->tx_attr->size + info->rx_attr->size;
    return min_size(info->tx_attr->size, OFI_MAX_SENDS) + OFI_MAX_RECEIVES;
}

static int open_queue(const struct ofi_rail *rail, struct ofi_port *port, enum fi_wait_obj wait)
{
    struct fi_cq_attr attributes = {.size = own_completions(rail->info) + port->landings,
                                    .format = FI_CQ_FORMAT_DATA,
                                    .wait_obj = wait};
    struct fid_cq *completions = NULL;
    int error = fi_cq_open(rail->domain, &attributes, &completions, NULL);
    if (!error)
        port->completions = completions;
    return error;
}

static int open_queue_to_sleep_on(const struct ofi_rail *rail, struct ofi_port *port)
{
    if (ofi.traits->no_wakeups || open_queue(rail, port, FI_WAIT_FD) != 0)
        return open_queue(rail, port, FI_WAIT_NONE);
    if (fi_control(&port->completions->fid, FI_GETWAIT, &port->wait_descriptor) != 0)
        port->wait_descriptor = -1;
    return 0;
}

// No attribute tells how deep a queue the device allows.
static int open_deepest_queue(const struct ofi_rail *rail, struct ofi_port *port)
{
    port->landings = ofi.backend.reports_landings ? MAX_LANDINGS : 0;
    int error;
    while ((error = open_queue_to_sleep_on(rail, port)) != 0 && port->landings > 0)
        port->landings = port->landings > MIN_LANDINGS ? port->landings / 2 : 0;
    return error;
}

static int open_and_bind(const struct ofi_rail *rail, struct ofi_port *port)
{
    struct fi_av_attr addresses = {.type = FI_AV_TABLE, .count = (size_t)job.n_pes + 16};
    int error = open_deepest_queue(rail, port);
    if (!error)
        error = fi_av_open(rail->domain, &addresses, &port->addresses, NULL);
    if (!error)
        error = fi_endpoint(rail->domain, rail->info, &port->endpoint, NULL);
    if (!error)
        error = fi_ep_bind(port->endpoint, &port->completions->fid, FI_TRANSMIT | FI_RECV);
    if (!error)
        error = fi_ep_bind(port->endpoint, &port->addresses->fid, 0);
    if (!error && (rail->info->caps & FI_HMEM))
        port->needs_cuda = ofi_forbid_cuda_calls(port->endpoint) != 0;
    return error ? error : fi_enable(port->endpoint);
}

bool ofi_open_port(const struct ofi_rail *rail, struct ofi_port *port, struct net_reason *why_not)
{
    *port = (struct ofi_port){.wait_descriptor = -1};
    int error = open_and_bind(rail, port);
    if (port->needs_cuda)
        return net_refuse(why_not,
                          "%s reaches GPU memory only by calling CUDA, which could deadlock; it "
                          "needs libfabric 1.18, with GPUDirect RDMA on EFA and GDRCopy elsewhere",
                          rail->device);
    return !error || net_refuse(why_not,
                                "cannot open an endpoint on %s: %s; FI_LOG_LEVEL=warn shows the "
                                "reason",
                                rail->device, libfabric.strerror(-error));
}

void ofi_close_port(struct ofi_port *port)
{
    OFI_CLOSE(port->endpoint);
    OFI_CLOSE(port->addresses);
    OFI_CLOSE(port->completions);
    *port = (struct ofi_port){.wait_descriptor = -1};
}
