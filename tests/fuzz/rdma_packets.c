// What verbs and libfabric share: packets and reports of writes from a peer that may send anything.
#include <stdlib.h>
#include <string.h>

#include "boot/boot.h"
#include "net/rdma/internal.h"
#include "network.h"

struct job job;

static struct rdma_endpoint endpoint;
static struct rdma_link link;
static struct input *stream;
static char *replies;

static struct rdma_block *on_wire[RDMA_ENDPOINT_BLOCKS];
static size_t n_on_wire;

// The endpoint's descriptors are never polled here.

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those would hide the above
void net_watch(struct net_endpoint *base, struct net_watch *watch, uint32_t events)
{
    (void)base, (void)watch, (void)events;
}

void net_unwatch(struct net_endpoint *base, struct net_watch *watch)
{
    (void)base, (void)watch;
}

void net_start_ticks(struct net_endpoint *base, struct net_watch *ticks)
{
    (void)base, (void)ticks;
}

void pulse_tick(struct net_watch *ticks, uint32_t events)
{
    (void)ticks, (void)events;
}

void pulse_close_socket(struct rdma_link *closing)
{
    (void)closing;
}

// As in a job that is closing, the link has to stay harmless after its failure.
void net_link_failed(const struct net_link *failed, const char *format, ...)
{
    (void)failed, (void)format;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static struct rdma_block *post(struct rdma_link *poster, struct rdma_block *queue)
{
    (void)poster;
    for (; queue; queue = queue->next_queued) {
        FUZZ_REQUIRE(queue->work[0].length <= RDMA_BLOCK_BYTES && n_on_wire < COUNT_OF(on_wire));
        queue->is.posted = queue->is.count;
        on_wire[n_on_wire++] = queue;
    }
    return NULL;
}

static void reap(struct rdma_endpoint *reaper)
{
    (void)reaper;
    while (n_on_wire > 0)
        rdma_block_done(on_wire[--n_on_wire]);
}

// Its numbers are near those that the link expects.
static struct packet plausible_header(void)
{
    struct packet packet = {.link = link.name, .kind = (uint16_t)input_choose(stream, 4)};
    const struct rdma_inflow *inflow =
        packet.kind == PACKET_REQUESTS ? &link.server.requests : &link.caller.replies;
    packet.sequence = inflow->expected + input_choose(stream, RDMA_WINDOW + 2);
    packet.served = link.caller.completed + input_choose(stream, 4);
    packet.writes = input_choose(stream, 3);
    size_t length = padded(input_size(stream));
    packet.length = (uint16_t)min_size(length, PACKET_ROOM);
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
        memcpy(bytes, &link.name, min_size(length, input_choose(stream, sizeof(link.name) + 1)));
    } else {
        memcpy(bytes, &header, sizeof(header));
    }
    for (size_t at = sizeof(header); !raw && at < length && stream->left;) {
        struct record record = {(uint32_t)input_size(stream), (uint32_t)input_size(stream)};
        memcpy(bytes + at, &record, sizeof(record));
        at += input_choose(stream, 4) ? sizeof(record) + padded(record.length) : length;
    }
    rdma_receive(&endpoint, bytes, length);
    free(bytes);
}

static void land_write(void)
{
    rdma_write_landed(&endpoint, input_choose(stream, 2 * RDMA_EPOCHS));
}

static void post_own_call(void)
{
    size_t length = input_size(stream) % (NET_CALL_PAYLOAD_MAX + 1);
    size_t reply_length = input_size(stream) % (NET_CALL_PAYLOAD_MAX + 1);
    rdma_call(&link.base,
              &(struct net_call){replies, 8, replies, length,
                                 replies + NET_CALL_PAYLOAD_MAX - reply_length, reply_length});
}

static void flush(void)
{
    rdma_flush(&link.base);
}

static void take_turn(void)
{
    rdma_poll(&endpoint.base);
    rdma_acknowledge(&endpoint.base);
}

static size_t parked(const struct rdma_inflow *inflow)
{
    size_t count = 0;
    for (const struct rdma_parked *each = inflow->parked; each; each = each->next)
        count++;
    return count;
}

static void converse(struct input *input)
{
    static void (*const steps[])(void) = {arrive, land_write, post_own_call, flush, take_turn};
    for (int count = 0; input->left && count < 128; count++) {
        steps[input_choose(input, COUNT_OF(steps))]();
        FUZZ_REQUIRE(link.base.completed <= link.base.posted);
        FUZZ_REQUIRE(parked(&link.server.requests) <= RDMA_WINDOW);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct rdma_wire wire = {.post = post, .reap = reap};
    if (!replies) {
        replies = calloc(1, NET_CALL_PAYLOAD_MAX);
        rdma_open_endpoint(&endpoint, &(struct net_endpoint){.serve = serve_anyhow}, &wire);
    }
    struct input input = {data, size};
    stream = server_input = &input;
    endpoint.n_links = 0;
    rdma_open_link(&link, &(struct net_link){.endpoint = &endpoint.base, .up = true});
    rdma_connect_link(&link, link.name, 1);
    FUZZ_REQUIRE(fuzz_survives(converse, &input));
    rdma_close_link(&link);
    reap(&endpoint);
    for (enum rdma_use use = 0; use < RDMA_USES; use++)
        FUZZ_REQUIRE(endpoint.pools[use].available == endpoint.pools[use].size);
    return 0;
}
