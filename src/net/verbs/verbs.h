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
#define VERBS_RECEIVE_ID 1
// The buffers of a link that has a receive queue of its own. A packet that finds none is sent
// again.
#define VERBS_LINK_RECEIVES RDMA_WINDOW

#define VENDOR_BROADCOM 0x14e4
#define VENDOR_INTEL 0x8086

// An open port.
struct verbs_nic {
    struct verbs_port port;
    struct ibv_context *context;
    struct ibv_pd *pd;
    bool atomics;
    uint32_t inline_bytes;    // to ask for
    uint32_t shared_receives; // the most in a shared receive queue, or 0 to use none
    uint32_t completions;     // the most in a completion queue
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

// A receive queue on the first port, to which all packets come, and its buffers. It is an
// endpoint's shared one, or where the NIC has none, a link's own.
struct verbs_receives {
    struct ibv_srq *srq;
    struct ibv_qp *qp;
    struct verbs_region *region;
    struct verbs_receive {
        struct verbs_receives *queue;
        char *buffer;
    } * slots;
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
    struct verbs_receives receives;
    struct verbs_events {
        struct net_watch watch;
        int nic;
    } events[VERBS_MAX_NICS]; // on the first endpoint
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
    struct verbs_receives receives; // unless the endpoint has a shared queue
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
    double timeout;      // seconds, in which all tries to send a packet should fit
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
enum verbs_use {
    VERBS_RECEIVING, // on the first port alone
    VERBS_LOCAL,
    VERBS_FOR_PEERS
};

struct verbs_region *verbs_register(const struct net_memory *memory, enum verbs_use use,
                                    struct net_reason *why);
void verbs_deregister(struct net_region *base);

// receive.c
void verbs_open_shared_receives(struct verbs_endpoint *endpoint);
// Returns false if it has made the job fail.
bool verbs_open_link_receives(struct verbs_receives *queue, struct ibv_qp *qp);
// The queue pairs have to be gone. Does nothing for a queue that was never opened.
void verbs_close_receives(struct verbs_receives *queue);
// Hands on the packets among at most VERBS_POLL_BATCH completions, and posts their buffers again.
void verbs_take_receives(struct verbs_endpoint *endpoint, const struct ibv_wc *completions,
                         int count);

// endpoint.c
struct net_endpoint *verbs_open_endpoint(const struct net_endpoint *common);
void verbs_close_endpoint(struct net_endpoint *base);

// link.c
struct net_link *verbs_open_link(const struct net_link *common, void *info);
int verbs_prepare_link(struct net_link *base, const void *peer_info);
void verbs_connect_link(struct net_link *base, const void *peer_info);
void verbs_halt(struct net_endpoint *base);
void verbs_close_link(struct net_link *base);
int verbs_describe_link(const struct net_link *base, char *names, size_t size);

// failure.c
// Makes the job fail.
void verbs_queue_failed(int nic, const char *action, int error);
// The handler of an endpoint's `events`.
void verbs_take_events(struct net_watch *watch, uint32_t events);
void verbs_report_unreachable(struct verbs_link *link, int nic, const struct verbs_address *peer,
                              const char *cause);
void verbs_report_timeout(struct rdma_link *shared, const char *cause);
void verbs_report_failure(struct rdma_batch *batch, enum ibv_wc_status status);

// post.c
struct rdma_batch *verbs_post(struct rdma_link *shared, struct rdma_batch *queue);
