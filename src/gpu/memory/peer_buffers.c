// The PEs exchange their allocations in rounds, a message each, until all have sent their last. So
// a PE holds few descriptors at a time, however many allocations a buffer spans.
#include "gpu/memory/peer_buffers.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "boot/boot.h"
#include "driver/allocations.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/runtime.h"

struct peer_buffer {
    struct imported_range range;
    bool failed;
};

// The bytes of a message. Its descriptors go with the allocations that need one, in order.
struct batch {
    size_t span;   // from the start of the buffer's first allocation to the end of its last
    size_t offset; // of the buffer in that
    int count;
    struct exported_allocation allocations[NODE_MESSAGE_DESCRIPTORS];
    bool has_more;
    char failure[GPU_ERROR_BYTES]; // why the sender has given up, or empty
};

struct exchange {
    struct gpu_view *view;
    struct peer_buffer *peers; // by PE
    const char *next;          // this PE has exported the buffer up to here
    const char *end;
    struct batch mine;
    bool goes_on; // some PE of the node has more
};

// A buffer is mapped only on PEs whose heap is, because a kernel's fence looks at the heap to tell
// which PEs its stores may have reached.
static bool should_map(int pe)
{
    return gpu_view_of(gpu_heap.segment)->peers[pe] && gpu_view_may_map(pe);
}

static bool measure_span(struct exchange *exchange)
{
    struct allocation first;
    struct allocation last;
    if (!allocation_find(exchange->next, &first) || !allocation_find(exchange->end - 1, &last))
        return false;
    exchange->mine.span = (size_t)(allocation_end(last) - first.base);
    exchange->mine.offset = (size_t)(exchange->next - first.base);
    return true;
}

static bool export_next(struct exchange *exchange, struct node_message *message)
{
    struct allocation allocation;
    struct exported_allocation *exported = &exchange->mine.allocations[exchange->mine.count];
    if (!allocation_find(exchange->next, &allocation) ||
        !allocation_export(allocation, exported, &message->descriptors[message->count]))
        return false;
    exchange->next = allocation_end(allocation);
    exchange->mine.count++;
    message->count += exported->kind == EXPORT_DESCRIPTOR;
    return true;
}

static void fill_message(struct exchange *exchange, struct node_message *message)
{
    struct batch *batch = &exchange->mine;
    batch->count = 0;
    if (batch->failure[0])
        return;
    bool exported = batch->span || measure_span(exchange);
    while (exported && exchange->next < exchange->end && batch->count < NODE_MESSAGE_DESCRIPTORS)
        exported = export_next(exchange, message);
    if (!exported)
        snprintf(batch->failure, sizeof(batch->failure), "%s", gpu_error());
    batch->has_more = exported && exchange->next < exchange->end;
}

static bool import_batch(struct imported_range *range, const struct node_message *message)
{
    const struct batch *batch = message->bytes;
    if (batch->failure[0])
        return gpu_fail("%s", batch->failure);
    const int *descriptor = message->descriptors;
    for (int i = 0; i < batch->count; i++) {
        const struct exported_allocation *each = &batch->allocations[i];
        if (!imported_range_append(range, batch->span, each,
                                   each->kind == EXPORT_DESCRIPTOR ? *descriptor++ : -1))
            return gpu_job_blame_hidden_gpus();
    }
    return true;
}

static void take_message(int pe, const struct node_message *message, void *argument)
{
    struct exchange *exchange = argument;
    struct peer_buffer *peer = &exchange->peers[pe];
    const struct batch *batch = message->bytes;
    exchange->goes_on |= batch->has_more;
    if (!should_map(pe) || peer->failed)
        return;
    peer->failed = !import_batch(&peer->range, message);
    if (peer->failed) {
        gpu_view_note_unmapped(exchange->view, pe);
        imported_range_close(&peer->range);
    } else if (!batch->has_more) {
        exchange->view->peers[pe] = peer->range.base + batch->offset;
    }
}

static void exchange_round(struct exchange *exchange)
{
    struct node_message message = {.bytes = &exchange->mine, .size = sizeof(exchange->mine)};
    fill_message(exchange, &message);
    exchange->goes_on = exchange->mine.has_more;
    boot_share_message(&message, take_message, exchange);
    node_message_close(&message);
}

struct peer_buffer *peer_buffers_map(struct gpu_view *view, size_t size)
{
    struct exchange exchange = {
        .view = view,
        .peers = must_allocate((size_t)job.n_pes, sizeof(*exchange.peers)),
        .next = view->segment->base,
        .end = view->segment->base + size,
        .goes_on = job.n_local > 1,
    };
    while (exchange.goes_on)
        exchange_round(&exchange);
    return exchange.peers;
}

void peer_buffers_unmap(struct peer_buffer *peers)
{
    for (int i = 0; peers && i < job.n_local; i++)
        imported_range_close(&peers[job.local_pes[i]].range);
    free(peers);
}
