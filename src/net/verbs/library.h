// libibverbs, loaded at run time so that Ferry runs where it is not installed. The transport fills
// `ibv` as it starts, and any thread may then call through it. Posting and polling are inline in
// the library's header and need no symbol.
#pragma once

#include <infiniband/verbs.h>

#include "net/net.h"

// The header hides these behind macros that call the symbols directly.
#undef ibv_query_port
#undef ibv_get_device_list

#define VERBS_FUNCTIONS(X)                                                                         \
    X(get_device_list)                                                                             \
    X(free_device_list)                                                                            \
    X(open_device)                                                                                 \
    X(close_device)                                                                                \
    X(query_device)                                                                                \
    X(query_port)                                                                                  \
    X(query_pkey)                                                                                  \
    X(get_async_event)                                                                             \
    X(ack_async_event)                                                                             \
    X(event_type_str)                                                                              \
    X(alloc_pd)                                                                                    \
    X(dealloc_pd)                                                                                  \
    X(reg_mr_iova2)                                                                                \
    X(dereg_mr)                                                                                    \
    X(create_comp_channel)                                                                         \
    X(destroy_comp_channel)                                                                        \
    X(create_cq)                                                                                   \
    X(destroy_cq)                                                                                  \
    X(get_cq_event)                                                                                \
    X(ack_cq_events)                                                                               \
    X(create_srq)                                                                                  \
    X(destroy_srq)                                                                                 \
    X(create_qp)                                                                                   \
    X(modify_qp)                                                                                   \
    X(destroy_qp)                                                                                  \
    X(wc_status_str)

struct verbs_library {
#define DECLARE(name) __typeof__(ibv_##name) *(name);
    VERBS_FUNCTIONS(DECLARE)
#undef DECLARE
    __typeof__(_ibv_query_gid_ex) *query_gid_ex;
    __typeof__(ibv_reg_dmabuf_mr) *reg_dmabuf_mr; // NULL before rdma-core 34
};

extern HIDDEN struct verbs_library ibv;

bool verbs_load(struct net_reason *why_not);

// Returns 0 or an errno.
int verbs_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
