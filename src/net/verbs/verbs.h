// The verbs transport, a back end of net/rdma/rdma.h: what the files of this folder share. A link
// is one or more reliable-connected queue pairs on each rail. The engine reaches it through the
// table in verbs.c, on the threads that net/net.h names. `verbs` is constant from start to stop.
#pragma once

#include "net/rdma/rdma.h"
#include "net/verbs/library.h"
#include "net/verbs/plan.h"

#define VERBS_SEND_DEPTH 128
#define VERBS_POLL_BATCH 32
#define VERBS_ADDRESS_TEXT 64
// A transfer of registered memory is bulk from this length on, and may use relaxed ordering.
#define VERBS_BULK_BYTES 4096

// The wr_id of a send is its batch's address, or VERBS_PROOF_ID more for a proof (burst.h). That
// of a receive is odd.
#define VERBS_PROOF_ID 2

// An open port.
struct verbs_nic {
    struct verbs_port port;
    struct ibv_context *context;
    struct ibv_pd *pd;
    bool atomics;
    int max_receives;
};

struct verbs {
    struct verbs_side side;
    struct verbs_nic nics[VERBS_MAX_NICS];
};

extern HIDDEN struct verbs verbs;

// Memory has a registration for each. Where the relaxed one is missing, its keys are the strict
// ones.
enum verbs_ordering {
    VERBS_STRICT,
    VERBS_RELAXED,
    VERBS_ORDERINGS
};

// Takes a remote key out of a rail's 64-bit one, which holds both.
static inline uint32_t verbs_remote_key(uint64_t both, enum verbs_ordering ordering)
{
    return (uint32_t)(both >> 32 * ordering);
}

static inline bool verbs_is_bulk(const struct rdma_work *work)
{
    return work->region && work->length >= VERBS_BULK_BYTES;
}

struct verbs_region {
    struct net_region base;
    uint32_t local_keys[VERBS_ORDERINGS][VERBS_MAX_NICS];
    struct ibv_mr *registrations[VERBS_ORDERINGS][VERBS_MAX_NICS];
};

struct verbs_completions {
    struct net_watch channel_watch;
    struct ibv_comp_channel *channel;
    struct ibv_cq *cq;
    // A completion that was polled while arming the queue, kept for the next poll.
    bool has_early;
    struct ibv_wc early;
};

struct verbs_endpoint {
    struct rdma_endpoint shared;
    struct verbs_region *buffers;
    struct ibv_srq *srq; // on the first port, to which all packets come
    struct verbs_completions completions[VERBS_MAX_NICS];
};

// A queue pair on which a link sends.
struct verbs_lane {
    struct ibv_qp *qp;
    uint8_t nic;
    uint16_t room; // in its send queue
};

// A link's writes since it last had none under way: see burst.h.
struct verbs_burst {
    uint32_t batches; // with writes, that are posted and not done
    size_t bytes;     // that those to rail 0 have moved
    enum {
        BURST_UNPROVEN,
        BURST_PROVING,
        BURST_PROVEN // the writes that came before it have landed
    } proof;
};

struct verbs_link {
    struct rdma_link shared;
    uint32_t first_psn;
    uint32_t inline_bytes;
    struct verbs_burst burst;
    struct verbs_lane lanes[RDMA_MAX_LANES];
    struct verbs_address peer_rails[RDMA_MAX_RAILS];
    struct ibv_qp *qps[VERBS_MAX_QPS]; // `qps_per_port` for each port in turn
    struct verbs_connector *connector; // from prepare_link until connect_link
};

// The far end of a queue pair, and how the two talk.
struct verbs_path {
    const struct verbs_address *peer;
    uint32_t qp_number;
    uint32_t send_psn, receive_psn;
    uint32_t flow_label; // 0 leaves it to the driver
};

static inline struct verbs_link *verbs_link_of(struct rdma_link *shared)
{
    return CONTAINER_OF(shared, struct verbs_link, shared);
}

static inline struct verbs_endpoint *verbs_endpoint_of(struct net_endpoint *base)
{
    return CONTAINER_OF(base, struct verbs_endpoint, shared.base);
}

// verbs.c
// Returns false with errno set. Either way the NIC has to be closed.
bool verbs_open_nic(struct verbs_nic *nic, const struct verbs_port *port);
void verbs_close_nic(struct verbs_nic *nic);

// ports.c
// Lists the ports that the settings allow and that could carry traffic. With none, says why.
int verbs_find_ports(struct ibv_device **devices, struct verbs_port ports[LOCALITY_MAX_NICS],
                     struct net_reason *why_none);
const char *verbs_address_text(const struct verbs_address *address, char text[VERBS_ADDRESS_TEXT]);

// partition.c
// Sets the port's key and its index, given the length of its table.
bool verbs_choose_partition(struct ibv_context *context, struct verbs_port *port, int length,
                            struct net_reason *why);

// reach.c
// Gives the machine's ports their positions, and notes which cannot reach which. `first` is the
// index of this PE's first port.
void verbs_find_reach(struct verbs_port *ports, int count, int first);

// qp.c: each returns 0 or an errno.
int verbs_init_qp(struct ibv_qp *qp, const struct verbs_nic *nic);
// May block for a second, and may be called again after ETIMEDOUT.
int verbs_connect_qp(struct ibv_qp *qp, const struct verbs_port *port,
                     const struct verbs_path *path);

// memory.c
struct verbs_region *verbs_register(const struct net_memory *memory, bool for_peers,
                                    struct net_reason *why);
void verbs_deregister(struct net_region *base);

// endpoint.c
struct net_endpoint *verbs_open_endpoint(const struct net_endpoint *common);
void verbs_close_endpoint(struct net_endpoint *base);

// link.c
struct net_link *verbs_open_link(const struct net_link *common, void *info);
int verbs_prepare_link(struct net_link *base, const void *peer_info);
void verbs_connect_link(struct net_link *base, const void *peer_info);
void verbs_close_link(struct net_link *base);
int verbs_describe_link(const struct net_link *base, char *names, size_t size);

// failure.c
void verbs_report_unreachable(struct verbs_link *link, int nic, const struct verbs_address *peer,
                              const char *cause);
void verbs_report_timeout(struct rdma_link *shared, const char *cause);
void verbs_report_failure(struct rdma_batch *batch, enum ibv_wc_status status);

// post.c
struct rdma_batch *verbs_post(struct rdma_link *shared, struct rdma_batch *queue);
