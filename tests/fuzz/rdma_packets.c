// Fuzzes the layer that verbs and libfabric share, with packets and reports of writes from a peer
// that may send anything.
#include <stdlib.h>
#include <string.h>

#include "boot/boot.h"
#include "net/rdma/internal.h"
#include "network.h"

struct job job;

static struct rdma_endpoint the_endpoint;
static struct rdma_link the_link;
static struct input *stream;
static char *replies;

static struct rdma_batch *on_wire[RDMA_ENDPOINT_BATCHES];
static size_t n_on_wire;

// The endpoint's descriptors are never polled here.

void net_watch(struct net_endpoint *endpoint, struct net_watch *watch, uint32_t events)
{
    (void)endpoint, (void)watch, (void)events;
}

void net_unwatch(struct net_endpoint *endpoint, struct net_watch *watch)
{
    (void)endpoint, (void)watch;
}

void net_start_ticks(struct net_endpoint *endpoint, struct net_watch *ticks)
{
    (void)endpoint, (void)ticks;
}

void heartbeat_tick(struct net_watch *ticks, uint32_t events)
{
    (void)ticks, (void)events;
}

void heartbeat_close_socket(struct rdma_link *link)
{
    (void)link;
}

// As in a job that is closing, the link has to stay harmless after its failure.
void net_link_failed(const struct net_link *link, const char *format, ...)
{
    (void)link, (void)format;
}

static struct rdma_batch *post(struct rdma_link *posting_link, struct rdma_batch *queue)
{
    (void)posting_link;
    for (; queue; queue = queue->next_queued) {
        FUZZ_REQUIRE(queue->work[0].length <= RDMA_BATCH_BYTES && n_on_wire < COUNT_OF(on_wire));
        queue->state.posted = queue->state.count;
        on_wire[n_on_wire++] = queue;
    }
    return NULL;
}

static void reap(struct rdma_endpoint *reaper)
{
    (void)reaper;
    while (n_on_wire > 0)
        rdma_batch_done(on_wire[--n_on_wire]);
}

// Its numbers are near those that the link expects.
static struct packet plausible_header(void)
{
    struct packet packet = {.link = the_link.name, .kind = (uint16_t)input_choose(stream, 4)};
    const struct rdma_reorder_queue *queue =
        packet.kind == PACKET_REQUESTS ? &the_link.target.requests : &the_link.initiator.replies;
    packet.sequence = queue->expected + input_choose(stream, RDMA_WINDOW + 2);
    packet.served = the_link.initiator.completed + input_choose(stream, 4);
    packet.writes = input_choose(stream, 3);
    size_t length = padded(input_size(stream));
    packet.length = (uint16_t)min_size(length, packet_room(&the_link));
    return packet;
}

// The buffer is no longer than the packet, so that the sanitizer sees a read past it.
static void arrive(void)
{
    bool raw = input_choose(stream, 8) == 7;
    struct packet header = plausible_header();
    size_t length = raw ? input_choose(stream, 64) : sizeof(header) + header.length;
    char *bytes = calloc(1, max_size(length, 1));
    if (raw) {
        input_take(stream, bytes, length);
        memcpy(bytes, &the_link.name,
               min_size(length, input_choose(stream, sizeof(the_link.name) + 1)));
    } else {
        memcpy(bytes, &header, sizeof(header));
    }
    for (size_t at = sizeof(header); !raw && at < length && stream->left;) {
        struct record record = {(uint32_t)input_size(stream), (uint32_t)input_size(stream)};
        memcpy(bytes + at, &record, sizeof(record));
        at += input_choose(stream, 4) ? sizeof(record) + padded(record.length) : length;
    }
    rdma_receive(&the_endpoint, bytes, length);
    free(bytes);
}

static void land_write(void)
{
    rdma_write_landed(&the_endpoint, input_choose(stream, 2 * RDMA_WRITE_TAGS));
}

static void post_own_am(void)
{
    size_t length = input_size(stream) % (NET_AM_PAYLOAD_MAX + 1);
    size_t reply_length = input_size(stream) % (NET_AM_PAYLOAD_MAX + 1);
    rdma_send_am(&the_link.base,
                 &(struct net_am){replies, 8, replies, length,
                                  replies + NET_AM_PAYLOAD_MAX - reply_length, reply_length});
}

static void flush(void)
{
    rdma_flush(&the_link.base);
}

static void take_turn(void)
{
    rdma_poll(&the_endpoint.base);
    rdma_acknowledge(&the_endpoint.base);
}

static size_t stashed(const struct rdma_reorder_queue *queue)
{
    size_t count = 0;
    for (const struct rdma_stashed *each = queue->stashed; each; each = each->next)
        count++;
    return count;
}

static void converse(struct input *input)
{
    static void (*const steps[])(void) = {arrive, land_write, post_own_am, flush, take_turn};
    for (int count = 0; input->left && count < 128; count++) {
        steps[input_choose(input, COUNT_OF(steps))]();
        FUZZ_REQUIRE(the_link.base.completed <= the_link.base.posted);
        FUZZ_REQUIRE(stashed(&the_link.target.requests) <= RDMA_WINDOW);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct rdma_backend wire = {.post = post, .reap = reap};
    if (!replies) {
        replies = calloc(1, NET_AM_PAYLOAD_MAX);
        rdma_open_endpoint(&the_endpoint, &(struct net_endpoint){.handler = serve_anyhow}, &wire);
    }
    struct input input = {data, size};
    stream = handler_input = &input;
    the_endpoint.n_links = 0;
    rdma_open_link(&the_link, &(struct net_link){.endpoint = &the_endpoint.base, .up = true});
    rdma_connect_link(&the_link,
                      &(struct rdma_route){.peer = the_link.name, .lanes = 1, .landings = 64});
    FUZZ_REQUIRE(fuzz_survives(converse, &input));
    rdma_close_link(&the_link);
    reap(&the_endpoint);
    for (enum rdma_use use = 0; use < RDMA_USES; use++)
        FUZZ_REQUIRE(the_endpoint.pools[use].available == the_endpoint.pools[use].size);
    return 0;
}
