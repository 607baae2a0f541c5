// The libfabric (OFI) transport, a back end of net/rdma/rdma.h: what the files of this folder
// share. A rail is one device, with its domain. An endpoint has a port on each rail, and a lane of
// a link is an address in one port's table. The engine reaches all this through the table in ofi.c,
// on the threads that net/net.h names. `ofi` is constant from start to stop, but for `gpu_proven`.
#pragma once

#include <assert.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "net/rdma/rdma.h"

#define OFI_OLDEST_API FI_VERSION(1, 9)
#define OFI_ADDRESS_BYTES 120 // the longest that a port may have
#define OFI_MAX_SENDS 4096    // operations that an endpoint has in flight
#define OFI_MAX_RECEIVES 1024
// About how many links to one peer are busy: the host's, kernels', collectives' and messages'.
#define OFI_BUSY_CHANNELS 4

// libfabric, loaded at run time. The rest of its API is inline and needs no symbol.
#define OFI_FUNCTIONS(X) X(version) X(getinfo) X(dupinfo) X(freeinfo) X(fabric) X(strerror)

struct ofi_library {
#define DECLARE(name) __typeof__(fi_##name) *(name);
    OFI_FUNCTIONS(DECLARE)
#undef DECLARE
};

extern HIDDEN struct ofi_library libfabric;

// What fi_info does not tell about a provider. All are false for one that Ferry does not know.
struct ofi_traits {
    const char *name;
    bool is_fabric;      // it drives RDMA hardware, unlike tcp or sockets
    bool one_network;    // each of its devices reaches every other, so striping is safe
    bool native_atomics; // the NIC performs them
    bool honours_more;   // FI_MORE between two RMA operations saves a doorbell, and strands neither
    bool fills_queues;   // it posts work of its own, up to the sizes in fi_info
    bool no_write_data;  // only messages can carry completion data
    bool no_wakeups;     // its wait descriptor, if it gives one, stays silent
    bool no_dmabuf;      // GPU memory has to be registered by address
    bool avoid_local_comm; // FI_LOCAL_COMM only turns on a shared-memory path beside the NIC
    void (*tune_domain)(struct fid_domain *domain); // may be NULL
    size_t (*queue_size)(void); // of a completion queue, or 0 for the provider's; may be NULL
};

// A libfabric endpoint and what is bound to it.
struct ofi_port {
    struct fid_ep *endpoint;
    struct fid_cq *completions;
    struct fid_av *addresses;
    int wait_descriptor; // -1 where the provider has none
    uint32_t landings;   // places in `completions` that are kept for reports of peers' writes
    bool needs_cuda;     // it did not open, as the provider would call CUDA from the proxy
};

struct ofi_rail {
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    char device[128]; // for messages
    // With FI_MR_ENDPOINT, memory is bound to an endpoint, so there can be only this one. It
    // outlives the regions.
    struct ofi_port only_port;
};

struct ofi {
    struct ofi_rail rails[RDMA_MAX_RAILS];
    uint32_t n_rails;
    const struct fi_info *info; // of rail 0, for what all rails have in common
    const struct ofi_traits *traits;
    struct rdma_backend backend;
    _Atomic bool gpu_proven; // every rail has passed ofi_probe
};

extern HIDDEN struct ofi ofi;

struct ofi_region {
    struct net_region base;
    struct fid_mr *registrations[RDMA_MAX_RAILS];
    void *descriptors[RDMA_MAX_RAILS];
    struct ofi_region *next; // on the list of all
};

// The context of one posted operation.
struct ofi_operation {
    struct fi_context2 context; // the provider's, until completion
    union {
        struct rdma_batch *batch;
        struct ofi_operation *next_free;
        void *buffer; // of a receive
    };
    bool receives;
};

// An endpoint's part of one rail.
struct ofi_queue {
    struct ofi_port port;
    struct net_watch wait_watch;
    uint32_t in_flight;
    uint32_t idle_polls; // of the endpoint, since this rail last had work
};

struct ofi_endpoint {
    struct rdma_endpoint shared;
    struct ofi_queue queues[RDMA_MAX_RAILS]; // by rail; packets come and go on the first
    struct ofi_region *buffers;              // NULL where local memory needs no registration
    struct ofi_operation *operations, *free_operations;
    uint32_t n_free;
    uint32_t n_sends, n_receives; // in `operations`, in that order
    struct ofi_operation **unposted_receives;
    uint32_t n_unposted;
    uint32_t all_landings; // the reports that each of the ports has room for
    uint32_t landings;     // of those, what no peer has been granted yet
};

struct ofi_link {
    struct rdma_link shared;
    fi_addr_t addresses[RDMA_MAX_RAILS]; // by lane
    uint32_t in_flight;
    bool promised_more; // the last operation had FI_MORE, and may wait for the next
};

// The rail of this PE at which a lane starts.
static inline uint32_t ofi_rail_of(uint32_t lane)
{
    assert(ofi.n_rails > 0);
    return lane < ofi.n_rails ? lane : lane % ofi.n_rails;
}

static inline struct ofi_link *ofi_link_of(struct rdma_link *shared)
{
    return CONTAINER_OF(shared, struct ofi_link, shared);
}

static inline struct ofi_endpoint *ofi_endpoint_of(struct net_endpoint *base)
{
    return CONTAINER_OF(base, struct ofi_endpoint, shared.base);
}

// The version of the API that is in use.
static inline uint32_t ofi_api(void)
{
    return ofi.info->fabric_attr->api_version;
}

// Whether the provider requires this FI_MR_* mode.
static inline bool ofi_needs(int memory_mode)
{
    return ofi.info->domain_attr->mr_mode & memory_mode;
}

#define OFI_CLOSE(object) ((object) ? (void)fi_close(&(object)->fid) : (void)0)

// traits.c
const struct ofi_traits *ofi_traits_of(const struct fi_info *info);
bool ofi_provider_is(const struct fi_info *info, const char *name);

static inline bool ofi_is_fabric(const struct fi_info *info)
{
    return ofi_traits_of(info)->is_fabric;
}

// provider.c
// Loads libfabric, and fills in the `info` of this PE's rails. Returns how many, or 0.
uint32_t ofi_choose(bool for_gpu, struct ofi_rail *rails, struct net_reason *why_not);

// versions.c: what newer libraries have, whatever the age of the headers.
uint32_t ofi_newest_api(void);
// The next to try after `api`, or 0.
uint32_t ofi_older_api(uint32_t api);
// These two return 0 or a negative error.
int ofi_forbid_cuda_calls(struct fid_ep *endpoint);
// fi_mr_regattr, through the memory's dma-buf unless `dmabuf` is NULL.
int ofi_regattr(struct fid_domain *domain, const struct fi_mr_attr *attributes,
                const struct net_memory *dmabuf, struct fid_mr **registration);
// fi_cq_readerr. Returns the failed operation's context, or NULL, and writes the cause.
void *ofi_read_error(struct fid_cq *completions, struct net_reason *cause);

// port.c
// After a failure too, the port has to be closed. Closing it twice does no harm.
bool ofi_open_port(const struct ofi_rail *rail, struct ofi_port *port, struct net_reason *why_not);
void ofi_close_port(struct ofi_port *port);

// memory.c
// Registers on one rail, for use through `port`. Returns NULL on failure.
struct fid_mr *ofi_register_on(const struct ofi_rail *rail, const struct ofi_port *port,
                               const struct net_memory *memory, bool for_peers,
                               struct net_reason *why);
struct ofi_region *ofi_register(const struct net_memory *memory, bool for_peers,
                                struct net_reason *why);
void ofi_deregister(struct net_region *base);
// Closes every region's registrations, once the job has failed. No new ones are made after that.
void ofi_revoke_regions(void);

// The address by which peers name the first byte of registered memory.
static inline uint64_t ofi_remote_address(const struct net_memory *memory)
{
    return ofi_needs(FI_MR_VIRT_ADDR) ? (uintptr_t)memory->base : 0;
}

// probe.c
// Whether the rail's NIC can really move data into this GPU memory and out of it. It blocks, and
// overwrites the start of the memory.
bool ofi_probe(const struct ofi_rail *rail, const struct net_memory *memory,
               struct net_reason *why_not);

// endpoint.c
struct net_endpoint *ofi_open_endpoint(const struct net_endpoint *common);
void ofi_halt(struct net_endpoint *base);
void ofi_close_endpoint(struct net_endpoint *base);
void ofi_reap(struct rdma_endpoint *shared);
enum rdma_arming ofi_arm(struct rdma_endpoint *shared);

// link.c
struct net_link *ofi_open_link(const struct net_link *common, void *info);
void ofi_connect_link(struct net_link *base, const void *peer_info);
void ofi_close_link(struct net_link *base);
int ofi_describe_link(const struct net_link *base, char *names, size_t size);
void ofi_report_failure(struct rdma_link *link, uint32_t rail, const char *cause);
void ofi_report_timeout(struct rdma_link *link, const char *cause);

// post.c
struct rdma_batch *ofi_post(struct rdma_link *shared, struct rdma_batch *queue);
