// Operations, on their way through the provider's queues and the doorbell to the real library.
#include <rdma/fi_atomic.h>
#include <rdma/fi_rma.h>

#include "internal.h"

// How often a provider has no room, and how often a receiver is not ready.
#define REFUSAL_PERIOD 37
#define POSTPONEMENT_PERIOD 13
// Neither network keeps order. So often a write takes a detour, which lasts so many polls.
#define DETOUR_PERIOD 3
#define DETOUR_POLLS 20

enum kind {
    SEND,
    WRITE,
    READ,
    FETCH_ADD,
    COMPARE_SWAP
};

struct operation {
    struct operation *next;
    enum kind kind;
    struct iovec local;
    struct fi_rma_iov remote;
    void *comparand, *result;
    fi_addr_t peer;
    void *context;
    uint64_t data, flags;
    uint64_t due; // the poll at which its detour ends
};

static void push(struct operations *list, struct operation *operation)
{
    operation->next = NULL;
    *(list->head ? &list->tail->next : &list->head) = operation;
    list->tail = operation;
}

static struct operation *pop(struct operations *list)
{
    struct operation *operation = list->head;
    list->head = operation->next;
    return operation;
}

static ssize_t pass_on_atomic(struct fid_ep *real, const struct operation *op)
{
    if (op->kind == FETCH_ADD)
        return fi_fetch_atomic(real, op->local.iov_base, 1, NULL, op->result, NULL, op->peer,
                               op->remote.addr, op->remote.key, FI_UINT64, FI_SUM, op->context);
    return fi_compare_atomic(real, op->local.iov_base, 1, NULL, op->comparand, NULL, op->result,
                             NULL, op->peer, op->remote.addr, op->remote.key, FI_UINT64, FI_CSWAP,
                             op->context);
}

static ssize_t pass_on(struct fid_ep *real, const struct operation *op)
{
    uint64_t flags = op->flags & ~FI_MORE;
    void *none = NULL;
    struct fi_msg message = {&op->local, &none, 1, op->peer, op->context, 0};
    struct fi_msg_rma rma = {&op->local, &none, 1, op->peer, &op->remote, 1, op->context, op->data};
    switch (op->kind) {
    case SEND:
        return fi_sendmsg(real, &message, flags);
    case WRITE:
        return fi_writemsg(real, &rma, flags);
    case READ:
        return fi_readmsg(real, &rma, flags);
    default:
        return pass_on_atomic(real, op);
    }
}

static void run_device(struct endpoint *endpoint)
{
    while (endpoint->rung.head && !mock_fabric.stalls) {
        ssize_t error = pass_on(endpoint->real, endpoint->rung.head);
        if (error == -FI_EAGAIN)
            return;
        if (error)
            endpoint->failed = endpoint->rung.head->context;
        free(pop(&endpoint->rung));
    }
}

static void stage(struct endpoint *endpoint, struct operation *operation)
{
    push(&endpoint->staged, operation);
    mock_fabric.unrung++;
    if (operation->flags & FI_MORE) {
        mock_fabric.saved_doorbells++;
        return;
    }
    for (; endpoint->staged.head; mock_fabric.unrung--) {
        struct operation *next = pop(&endpoint->staged);
        bool strays = next->kind == WRITE && ++endpoint->writes % DETOUR_PERIOD == 0;
        next->due = endpoint->polls + DETOUR_POLLS;
        push(strays ? &endpoint->straying : &endpoint->rung, next);
    }
    run_device(endpoint);
}

// What was postponed is replayed with its flags, FI_MORE among them.
void endpoint_progress(struct endpoint *endpoint)
{
    while (endpoint->postponed.head) {
        endpoint->greeted[endpoint->postponed.head->peer] = true;
        stage(endpoint, pop(&endpoint->postponed));
    }
    endpoint->polls++;
    while (endpoint->straying.head && endpoint->straying.head->due <= endpoint->polls)
        push(&endpoint->rung, pop(&endpoint->straying));
    run_device(endpoint);
}

void endpoint_drop_operations(struct endpoint *endpoint)
{
    struct operations *lists[] = {&endpoint->postponed, &endpoint->staged, &endpoint->straying,
                                  &endpoint->rung};
    for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++)
        while (lists[i]->head)
            free(pop(lists[i]));
}

// efa holds RMA until the handshake, and anything for a receiver that is not ready. cxi's flow
// control holds only sends.
static bool is_postponed(const struct endpoint *endpoint, const struct operation *operation)
{
    CHECK(operation->peer < sizeof(endpoint->greeted));
    bool not_ready = endpoint->posts % POSTPONEMENT_PERIOD == 0;
    if (mock_fabric.cxi)
        return not_ready && operation->kind == SEND;
    return not_ready || (operation->kind != SEND && !endpoint->greeted[operation->peer]);
}

// Returns where the device finds a local buffer.
static void *reach(const struct endpoint *endpoint, char *buffer, size_t length,
                   const struct region *region)
{
    if (!region) {
        CHECK(mock_fabric.cxi);
        mock_fabric.cuda_calls += endpoint->domain->hmem;
        return buffer;
    }
    CHECK(region->domain == endpoint->domain);
    CHECK(buffer >= region->base && buffer + length <= region->base + region->length);
    mock_fabric.cuda_calls +=
        region->device && (endpoint->may_call_cuda || !endpoint->domain->takes_descriptors);
    return region->bus_address + (buffer - region->base);
}

static bool is_refused(struct endpoint *endpoint)
{
    bool breaks_promise = mock_fabric.refuses_promised && endpoint->staged.head;
    if (breaks_promise)
        mock_fabric.refuses_promised = false;
    return breaks_promise || ++endpoint->posts % REFUSAL_PERIOD == 0;
}

// Returns whether the operation fails.
static bool spoil_on_gpu(const struct endpoint *endpoint, struct operation *operation,
                         const struct region *region)
{
    bool local = region && region->device;
    bool remote = operation->remote.key % 2;
    bool writes_in = remote && operation->kind == WRITE;
    bool reads_in = local && operation->kind == READ;
    // Where efa cannot copy a peer's write, it has no operation to fail, and aborts.
    CHECK(!mock_fabric.no_rdma || !writes_in);
    if (mock_fabric.loses_gpu_writes && writes_in)
        operation->local.iov_len = operation->remote.len = 1;
    return (mock_fabric.no_rdma && reads_in) ||
           (mock_fabric.blocked && (local || remote) &&
            endpoint->domain->device == mock_fabric.devices - 1);
}

// Neither provider rings the doorbell when it refuses an operation.
static ssize_t post(struct fid_ep *fid, struct operation operation, const struct region *region)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    if (is_refused(endpoint))
        return -FI_EAGAIN;
    if (spoil_on_gpu(endpoint, &operation, region)) {
        endpoint->failed = operation.context;
        return 0;
    }
    operation.local.iov_base =
        reach(endpoint, operation.local.iov_base, operation.local.iov_len, region);
    if (!mock_fabric.cxi)
        operation.remote.addr -= operation.remote.key >> KEY_SERIAL_BITS;
    mock_fabric.bytes_sent[endpoint->domain->device] += (long)operation.remote.len;
    mock_fabric.reported_writes += (operation.flags & FI_REMOTE_CQ_DATA) != 0;
    mock_fabric.word_writes += operation.kind == WRITE && operation.remote.len == sizeof(long);
    struct operation *copy = allocate(sizeof(*copy));
    *copy = operation;
    if (is_postponed(endpoint, copy))
        push(&endpoint->postponed, copy);
    else
        stage(endpoint, copy);
    return 0;
}

static ssize_t post_receive(struct fid_ep *fid, void *buffer, size_t length, void *descriptor,
                            fi_addr_t source, void *context)
{
    struct endpoint *endpoint = (struct endpoint *)fid;
    return fi_recv(endpoint->real, reach(endpoint, buffer, length, descriptor), length, NULL,
                   source, context);
}

static ssize_t post_send(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
    return post(fid,
                (struct operation){.kind = SEND,
                                   .local = *message->msg_iov,
                                   .peer = message->addr,
                                   .context = message->context,
                                   .flags = flags},
                *message->desc);
}

static ssize_t post_rma(struct fid_ep *fid, enum kind kind, const struct fi_msg_rma *message,
                        uint64_t flags)
{
    if (mock_fabric.cxi && (flags & FI_REMOTE_CQ_DATA))
        return -FI_EBADFLAGS;
    return post(fid,
                (struct operation){.kind = kind,
                                   .local = *message->msg_iov,
                                   .remote = *message->rma_iov,
                                   .peer = message->addr,
                                   .context = message->context,
                                   .data = (uint32_t)message->data,
                                   .flags = flags},
                *message->desc);
}

static ssize_t post_write(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(fid, WRITE, message, flags);
}

static ssize_t post_read(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
    return post_rma(fid, READ, message, flags);
}

// efa's atomics are software at the target, which may call CUDA.
static ssize_t post_compare(struct fid_ep *fid, const struct fi_msg_atomic *message,
                            const struct fi_ioc *comparands, void **comparand_descriptors,
                            size_t n_comparands, struct fi_ioc *results, void **result_descriptors,
                            size_t n_results, uint64_t flags)
{
    (void)comparand_descriptors, (void)result_descriptors;
    CHECK(mock_fabric.cxi && n_results == 1 && message->op == (n_comparands ? FI_CSWAP : FI_SUM));
    return post(fid,
                (struct operation){.kind = n_comparands ? COMPARE_SWAP : FETCH_ADD,
                                   .local = {message->msg_iov->addr, sizeof(uint64_t)},
                                   .remote = {message->rma_iov->addr, 0, message->rma_iov->key},
                                   .comparand = n_comparands ? comparands->addr : NULL,
                                   .result = results->addr,
                                   .peer = message->addr,
                                   .context = message->context,
                                   .flags = flags},
                *message->desc);
}

static ssize_t post_fetch(struct fid_ep *fid, const struct fi_msg_atomic *message,
                          struct fi_ioc *results, void **descriptors, size_t count, uint64_t flags)
{
    return post_compare(fid, message, NULL, NULL, 0, results, descriptors, count, flags);
}

struct fi_ops_msg message_ops = {sizeof(message_ops), .recv = post_receive, .sendmsg = post_send};
struct fi_ops_rma rma_ops = {sizeof(rma_ops), .readmsg = post_read, .writemsg = post_write};
struct fi_ops_atomic atomic_ops = {sizeof(atomic_ops), .readwritemsg = post_fetch,
                                   .compwritemsg = post_compare};
