// What the files of the mock share. Each of its objects stands for one of the real library.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

#include "mock.h"
#include "support/check.h"

#define EXPORT __attribute__((visibility("default")))

extern EXPORT struct mock_fabric mock_fabric;
extern struct fi_info *real_info;

struct domain {
    struct fid_domain fid;
    struct fid_domain *real;
    int device;
    uint32_t api_version;
    bool hmem, shm, optimized, takes_descriptors;
};

struct region {
    struct fid_mr fid;
    struct fid_mr *real;
    struct domain *domain;
    struct endpoint *endpoint; // that it is bound to
    char *base, *bus_address;
    size_t length;
    bool device;
};

struct operations {
    struct operation *head, *tail;
};

struct endpoint {
    struct fid_ep fid;
    struct fid_ep *real;
    struct domain *domain;
    struct queue *queue;
    bool may_call_cuda;
    long regions; // bound to it
    uint64_t posts, writes, polls;
    bool greeted[1024];          // by address: efa's handshake is over
    struct operations postponed; // in the provider's software
    struct operations staged;    // in the device's queue, with no doorbell yet
    struct operations straying;  // on a detour
    struct operations rung;      // for the real library to take
    void *failed;                // the context of an operation that has yet to be reported
};

struct queue {
    struct fid_cq fid;
    struct fid_cq *real;
    struct domain *domain;
    struct endpoint *endpoint;
    int silent_descriptor; // or -1
    struct fi_cq_data_entry *reports;
    size_t n_reports, room_for_reports;
};

#define RECEIVE_QUEUE (mock_fabric.cxi ? 1024U : 8192U)

// A key holds its region's address above a serial number, because the real library wants offsets.
// That number is odd for GPU memory.
#define KEY_SERIAL_BITS 16

static inline bool ties_memory_to_endpoint(void)
{
    return mock_fabric.cxi && !mock_fabric.any_endpoint;
}

static inline void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    CHECK(memory);
    return memory;
}

// domain.c
int open_domain(struct fid_fabric *real, const struct fi_info *info, struct fid_domain **opened);
// queue.c
int open_queue(struct fid_domain *fid, struct fi_cq_attr *attr, struct fid_cq **opened,
               void *context);
int queue_try_wait(struct fid_fabric *real, struct queue *queue);
// endpoint.c
int open_endpoint(struct fid_domain *fid, struct fi_info *info, struct fid_ep **opened,
                  void *context);
// post.c
extern struct fi_ops_msg message_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;
void endpoint_progress(struct endpoint *endpoint);
void endpoint_drop_operations(struct endpoint *endpoint);
