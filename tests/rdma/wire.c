// The wire in memory: see wire.h.
#include "wire.h"

#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "unit/unit.h"

#define MAX_FLIGHTS (2 * RDMA_ENDPOINT_BATCHES * RDMA_BATCH_OPERATIONS)
#define FLIGHTS_PER_STEP 8

// An operation first takes effect, and at some later step its sender hears of that.
struct flight {
    struct wire_link *link;
    struct rdma_batch *batch;
    const struct rdma_work *work;
    bool arrived;
};

struct wire wire;
static struct flight flights[MAX_FLIGHTS];
static size_t n_flights;

static struct rdma_batch *post(struct rdma_link *shared, struct rdma_batch *queue)
{
    while (queue && !(wire.refuses && rand_r(&wire.seed) % 8 == 0)) {
        const struct rdma_work *work = &queue->work[queue->state.posted++];
        assert_true(work->opcode == RDMA_WRITE || work->opcode == RDMA_READ ||
                    queue->state.lane == 0);
        wire.lane_bytes[queue->state.lane] += work->length;
        flights[n_flights++] =
            (struct flight){CONTAINER_OF(shared, struct wire_link, shared), queue, work, false};
        if (queue->state.posted == queue->state.count)
            queue = queue->next_queued;
    }
    return queue;
}

static void apply_atomic(const struct rdma_work *work, uint64_t *word)
{
    struct rdma_operands *operands = work->local;
    operands->old = *word;
    if (work->opcode == RDMA_FETCH_ADD)
        *word += operands->operand;
    else if (*word == operands->comparand)
        *word = operands->operand;
}

static void arrive(struct rdma_endpoint *target, struct flight flight)
{
    const struct rdma_work *work = flight.work;
    void *remote = (void *)(uintptr_t)work->address;
    if (work->opcode == RDMA_SEND) {
        void *buffer = rdma_receive_buffer(target, 0);
        memcpy(buffer, work->local, work->length);
        rdma_receive(target, buffer, work->length);
        memset(buffer, 0xee, work->length);
    } else if (work->opcode == RDMA_WRITE) {
        memcpy(remote, work->local, work->length);
        wire.reports += flight.batch->state.reported;
        if (flight.batch->state.reported)
            rdma_write_landed(target, flight.batch->state.write_tag);
    } else if (work->opcode == RDMA_READ) {
        memcpy(work->local, remote, work->length);
    } else {
        apply_atomic(work, remote);
    }
}

static bool can_move(const struct flight *flight)
{
    return !flight->link->stuck && !(wire.stuck_lanes >> flight->batch->state.lane & 1);
}

static void move_at(struct rdma_endpoint *endpoint, size_t index)
{
    struct flight flight = flights[index];
    const struct wire_link *here = flight.arrived ? flight.link : flight.link->other_end;
    if (here->shared.base.endpoint != &endpoint->base || !can_move(&flight))
        return;
    if (!flight.arrived) {
        flights[index].arrived = true;
        arrive(endpoint, flight);
        return;
    }
    flights[index] = flights[--n_flights];
    if (++flight.batch->state.finished == flight.batch->state.count)
        rdma_batch_done(flight.batch);
}

static void reap(struct rdma_endpoint *endpoint)
{
    for (int i = 0; i < FLIGHTS_PER_STEP && n_flights > 0; i++)
        move_at(endpoint, (size_t)rand_r(&wire.seed) % n_flights);
}

static enum rdma_arming arm(struct rdma_endpoint *endpoint)
{
    (void)endpoint;
    return RDMA_ARMED;
}

static void count_loss(const struct net_link *link, const char *message)
{
    (void)link;
    (void)message;
    wire.losses++;
}

void wire_open(int n_links, uint32_t rails, net_am_handler *handler, unsigned seed)
{
    static const struct rdma_backend functions = {.post = post,
                                                  .reap = reap,
                                                  .arm = arm,
                                                  .longest_transfer = 100000,
                                                  .needs_polling = true,
                                                  .reports_landings = true};
    memset(&wire, 0, sizeof(wire));
    wire.backend = functions;
    wire.n_links = n_links;
    wire.seed = seed;
    n_flights = 0;
    net.on_loss = count_loss;
    for (int side = 0; side < 2; side++) {
        struct net_endpoint common = {.epoll = epoll_create1(0), .handler = handler};
        rdma_open_endpoint(&wire.endpoints[side], &common, &wire.backend);
        for (int channel = 0; channel < n_links; channel++) {
            struct net_link link = {&wire.endpoints[side].base, !side, channel, .up = true};
            rdma_open_link(&wire.links[side][channel].shared, &link);
            wire.links[side][channel].other_end = &wire.links[!side][channel];
        }
    }
    wire_route((struct rdma_route){.lanes = rails, .peer_rail = {0, 1, 2, 3}, .landings = 64});
}

void wire_route(struct rdma_route route)
{
    for (int side = 0; side < 2; side++) {
        for (int channel = 0; channel < wire.n_links; channel++) {
            route.peer = wire.links[!side][channel].shared.name;
            rdma_connect_link(&wire.links[side][channel].shared, &route);
        }
    }
}

void wire_close(void)
{
    for (int side = 0; side < 2; side++) {
        for (int channel = 0; channel < wire.n_links; channel++)
            rdma_close_link(&wire.links[side][channel].shared);
        rdma_close_endpoint(&wire.endpoints[side]);
        close(wire.endpoints[side].base.epoll);
    }
}

void wire_step(void)
{
    for (int side = 0; side < 2; side++) {
        rdma_poll(&wire.endpoints[side].base);
        rdma_acknowledge(&wire.endpoints[side].base);
    }
}

static bool anything_can_move(void)
{
    for (size_t i = 0; i < n_flights; i++)
        if (can_move(&flights[i]))
            return true;
    return false;
}

void wire_settle(void)
{
    // A busy link may need a few polls before it posts anything.
    for (int idle_steps = 0; idle_steps < 20; idle_steps = anything_can_move() ? 0 : idle_steps + 1)
        wire_step();
}

struct net_key wire_key(void *base)
{
    return rdma_make_key((uintptr_t)base, (uint64_t[RDMA_MAX_RAILS]){0});
}
