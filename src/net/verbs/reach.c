// Finds out, as the transport starts, which of this machine's ports reach one another through the
// network. Addresses cannot tell: on rail-only RoCE every port has a gateway or all share a subnet,
// and separate InfiniBand subnets usually keep the default prefix.
//
// A probe is an empty write between two ports. It cannot take a short cut through this machine,
// since the kernel looks for its route only on the sending port's interface.
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/awake.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "net/verbs/verbs.h"

// An answer takes microseconds. To miss one only costs speed, as PEs then keep to their rails.
#define PROBE_SECONDS 0.6
#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE (20 * MILLISECOND)
// A probe that fails takes up to a second, so they run side by side: here, all that 16 ports need.
#define MAX_THREADS 128

// The values of FERRY_VERBS_CROSS_NIC.
enum {
    CROSS_NEVER,
    CROSS_ALWAYS,
    CROSS_IF_PROBED
};

_Static_assert(LOCALITY_MAX_NICS <= 64, "`cut_off` has a bit for each port");

struct survey {
    struct verbs_port *ports;
    int count;
    struct verbs_nic nics[LOCALITY_MAX_NICS]; // opened on first use

    // The round of probes that is under way.
    struct probe {
        uint8_t from, to;
        bool failed;
    } probes[LOCALITY_MAX_NICS * LOCALITY_MAX_NICS / 2];
    int n_probes;
    _Atomic int taken;
};

// One end of a probe.
struct end {
    const struct verbs_nic *nic;
    struct verbs_port port; // with the address that the probe uses
    struct ibv_cq *cq;
    struct ibv_qp *qp;
};

static bool open_end(struct end *end)
{
    end->cq = end->nic->pd ? ibv.create_cq(end->nic->context, 2, NULL, NULL, 0) : NULL;
    struct ibv_qp_init_attr attributes = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC};
    end->qp = end->cq ? ibv.create_qp(end->nic->pd, &attributes) : NULL;
    return end->qp && verbs_init_qp(end->qp, end->nic) == 0;
}

static void close_end(const struct end *end)
{
    if (end->qp)
        ibv.destroy_qp(end->qp);
    if (end->cq)
        ibv.destroy_cq(end->cq);
}

// On another subnet the LID may be a stranger's, who drops a packet that has the wrong GID.
static bool connect_end(const struct end *end, const struct end *other)
{
    struct verbs_address peer = other->port.address;
    peer.flags |= ADDRESS_NEEDS_GRH;
    struct verbs_path path = {
        .peer = &peer, .qp_number = other->qp->qp_num, .timeout = PROBE_SECONDS};
    return verbs_connect_qp(end->qp, &end->port, &path) == 0;
}

static bool is_answered(const struct end *end)
{
    struct ibv_send_wr write = {.opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    struct ibv_send_wr *refused;
    if (ibv_post_send(end->qp, &write, &refused) != 0)
        return false;
    uint64_t deadline = awake_now() + clock_span(PROBE_SECONDS);
    struct ibv_wc completion;
    int found;
    for (uint64_t pause = FIRST_PAUSE;
         (found = ibv_poll_cq(end->cq, 1, &completion)) == 0 && awake_now() < deadline;
         pause = min_size(2 * pause, LONGEST_PAUSE))
        nanosleep(&(struct timespec){.tv_nsec = (long)pause}, NULL);
    return found == 1 && completion.status == IBV_WC_SUCCESS;
}

static struct end end_at(const struct survey *survey, int port, bool link_local)
{
    struct end end = {.nic = &survey->nics[port], .port = survey->ports[port]};
    if (link_local) {
        end.port.gid_index = end.port.link_local.index;
        memcpy(end.port.address.gid, end.port.link_local.raw, sizeof(end.port.address.gid));
    }
    return end;
}

// A probe that cannot be made says nothing about the network.
static bool goes_unanswered(const struct survey *survey, const struct probe *probe, bool link_local)
{
    struct end from = end_at(survey, probe->from, link_local);
    struct end to = end_at(survey, probe->to, link_local);
    bool failed = open_end(&from) && open_end(&to) &&
                  !(connect_end(&from, &to) && connect_end(&to, &from) && is_answered(&from));
    close_end(&from);
    close_end(&to);
    return failed;
}

// Within a subnet the ports' own addresses need ARP, and by default the kernel ignores a request
// from itself. So link-local ones come first, though switches that route a subnet drop those.
static void run_probe(const struct survey *survey, struct probe *probe)
{
    bool one_subnet = addresses_share_ip_subnet(&survey->ports[probe->from].address,
                                                &survey->ports[probe->to].address);
    probe->failed = (!one_subnet || goes_unanswered(survey, probe, true)) &&
                    goes_unanswered(survey, probe, false);
}

static void *run_probes(void *argument)
{
    struct survey *survey = argument;
    for (int next; (next = atomic_fetch_add(&survey->taken, 1)) < survey->n_probes;)
        run_probe(survey, &survey->probes[next]);
    return NULL;
}

static bool can_talk(const struct survey *survey, int a, int b)
{
    return addresses_can_talk(&survey->ports[a].address, &survey->ports[b].address);
}

// Whether their addresses let them talk, and a probe can tell whether they do.
static bool is_in_doubt(const struct survey *survey, int a, int b)
{
    const struct verbs_port *one = &survey->ports[a];
    const struct verbs_port *other = &survey->ports[b];
    return a != b && can_talk(survey, a, b) &&
           (!addresses_share_ip_subnet(&one->address, &other->address) ||
            (one->has_link_local && other->has_link_local &&
             one->link_local.version2 == other->link_local.version2));
}

static void cut_off(struct survey *survey, int a, int b)
{
    struct verbs_address *one = &survey->ports[a].address;
    struct verbs_address *other = &survey->ports[b].address;
    one->cut_off |= UINT64_C(1) << b;
    other->cut_off |= UINT64_C(1) << a;
    if (addresses_share_ip_subnet(one, other)) {
        one->flags |= ADDRESS_SPANS_RAILS;
        other->flags |= ADDRESS_SPANS_RAILS;
    }
}

static void open_once(struct survey *survey, int port)
{
    if (!survey->nics[port].port.device)
        verbs_open_nic(&survey->nics[port], &survey->ports[port]);
}

static void add_probe(struct survey *survey, int from, int to)
{
    open_once(survey, from);
    open_once(survey, to);
    survey->probes[survey->n_probes++] = (struct probe){(uint8_t)from, (uint8_t)to, false};
}

static void run_round(struct survey *survey)
{
    pthread_t threads[MAX_THREADS];
    int started = 0;
    survey->taken = 0;
    while (started < MAX_THREADS && started < survey->n_probes - 1 &&
           thread_try_start(&threads[started], "ferry-probe", run_probes, survey) == 0)
        started++;
    run_probes(survey);
    while (started > 0)
        pthread_join(threads[--started], NULL);

    for (struct probe *each = survey->probes; each < survey->probes + survey->n_probes; each++) {
        log_debug("verbs: %s %s %s", survey->ports[each->from].location.name,
                  each->failed ? "does not reach" : "reaches",
                  survey->ports[each->to].location.name);
        if (each->failed)
            cut_off(survey, each->from, each->to);
    }
    survey->n_probes = 0;
}

// Two ports that the first one reaches are taken to reach each other, and none that it does not. So
// a fabric that is all one needs only the first round.
static void probe_ports(struct survey *survey, int first)
{
    for (int port = 0; port < survey->count; port++)
        if (is_in_doubt(survey, first, port))
            add_probe(survey, first, port);
    run_round(survey);

    for (int a = 0; a < survey->count; a++) {
        for (int b = 0; b < a; b++) {
            int reached = can_talk(survey, first, a) + can_talk(survey, first, b);
            if (reached == 0 && is_in_doubt(survey, a, b))
                add_probe(survey, a, b);
            else if (reached == 1 && is_in_doubt(survey, a, b))
                cut_off(survey, a, b);
        }
    }
    run_round(survey);
}

static void cut_off_all(struct survey *survey)
{
    for (int a = 0; a < survey->count; a++)
        for (int b = 0; b < a; b++)
            cut_off(survey, a, b);
}

// Among several subnets, a link on the wrong one must not reach a stranger either.
static void ask_for_gids_if_split(struct survey *survey, int first)
{
    bool split = false;
    for (int port = 0; port < survey->count; port++)
        split |= port != first && !can_talk(survey, first, port);
    for (int port = 0; split && port < survey->count; port++)
        survey->ports[port].address.flags |= ADDRESS_NEEDS_GRH;
}

void verbs_find_reach(struct verbs_port *ports, int count, int first)
{
    struct survey *survey = must_allocate(1, sizeof(*survey));
    survey->ports = ports;
    survey->count = count;
    for (int port = 0; port < count; port++)
        ports[port].address.position = (uint8_t)port;
    if (settings.verbs_cross_nic == CROSS_NEVER)
        cut_off_all(survey);
    else if (settings.verbs_cross_nic == CROSS_IF_PROBED)
        probe_ports(survey, first);
    ask_for_gids_if_split(survey, first);
    for (int port = 0; port < count; port++)
        verbs_close_nic(&survey->nics[port]);
    free(survey);
}
