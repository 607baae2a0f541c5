#include "net/select.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "net/component.h"
#include "net/node/node.h"
#include "net/tcp/tcp.h"

// The value "auto" of FERRY_TRANSPORT. Value n > 0 names components[n - 1].
#define ASKED_AUTO 0
// The value "device" of FERRY_GPU_HEAP.
#define GPU_HEAP_DEVICE_ONLY 1

enum outcome {
    STARTED,
    NO_HARDWARE, // and so no notice for the user
    FAILED
};

// What each PE tells the others about one transport.
struct vote {
    uint8_t outcome;
    struct net_abilities abilities;
    char fabric[sizeof(((struct net_hardware *)NULL)->fabric)];
};

struct net net;
struct net_reason net_gpu_refusal;
static net_wrapper *wrapper;

static bool always(void)
{
    return true;
}

static void describe_tcp(struct net_hardware *hardware)
{
    *hardware = (struct net_hardware){.fabric = "IP", .devices = "sockets"};
}

static const struct net_component tcp_component = {"tcp", &tcp_transport, always, describe_tcp,
                                                   NULL};

static const struct net_component *const components[NET_TRANSPORTS] = {
    &verbs_component, &ofi_component, &tcp_component};

bool net_refuse(struct net_reason *reason, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason->text, sizeof(reason->text), format, arguments);
    va_end(arguments);
    return false;
}

void net_set_wrapper(net_wrapper *wrap)
{
    wrapper = wrap;
}

static enum outcome start_component(const struct net_component *component,
                                    struct net_candidate *candidate)
{
    *candidate = (struct net_candidate){.name = component->name};
    if (!component->transport) {
        net_refuse(&candidate->why_not,
                   "this build of Ferry leaves it out; install its development package and "
                   "build again");
        return NO_HARDWARE;
    }
    if (!component->transport->start(&candidate->abilities, &candidate->why_not))
        return component->has_hardware() ? FAILED : NO_HARDWARE;
    candidate->starts = true;
    component->describe(&candidate->hardware);
    return STARTED;
}

static bool beats_tcp(const struct net_component *component, struct net_candidate *candidate)
{
    return !component->is_emulated || !component->is_emulated() ||
           net_refuse(&candidate->why_not,
                      "%s is no RDMA fabric; FERRY_TRANSPORT=%s uses it all the same",
                      candidate->hardware.fabric, component->name);
}

// Starts the transport only if "auto" should take it.
static enum outcome start_if_worthwhile(const struct net_component *component,
                                        struct net_candidate *candidate)
{
    if (component->transport && !component->has_hardware()) {
        *candidate = (struct net_candidate){.name = component->name};
        net_refuse(&candidate->why_not, "this machine has no RDMA device for it");
        return NO_HARDWARE;
    }
    enum outcome outcome = start_component(component, candidate);
    if (outcome != STARTED || beats_tcp(component, candidate))
        return outcome;
    component->transport->stop();
    return NO_HARDWARE;
}

// Within one node the transport carries only what reaches GPUs that cannot map each other, and
// the GPU heap has other ways to do that unless the user rules them out.
static bool job_needs_nic(void)
{
    return job.n_nodes > 1 || !settings.direct || settings.gpu_heap == GPU_HEAP_DEVICE_ONLY;
}

static void keep_common_abilities(struct net_abilities *common, const struct net_abilities *other)
{
    common->atomics &= other->atomics;
    common->device_memory &= other->device_memory;
    common->copies_writes &= other->copies_writes;
    common->follows_pages &= other->follows_pages;
    common->unsafe_reads |= other->unsafe_reads;
    for (int kind = 0; kind < NET_KINDS; kind++)
        common->keeps_order[kind] &= other->keeps_order[kind];
}

// Wire-up has checked that the PEs' settings agree, so all vote on the same transport.
static struct vote *gather_votes(enum outcome outcome, const struct net_candidate *candidate)
{
    struct vote mine = {outcome, candidate->abilities, ""};
    memcpy(mine.fabric, candidate->hardware.fabric, sizeof(mine.fabric));
    return boot_gather(&mine, sizeof(mine));
}

static int first_with(const struct vote *votes, enum outcome outcome)
{
    for (int pe = 0; pe < job.n_pes; pe++)
        if (votes[pe].outcome == outcome)
            return pe;
    return -1;
}

// Returns the PE that should say why the job cannot use the transport, or -1 if it can.
static int find_reporter(const struct vote *votes, struct net_candidate *candidate)
{
    int reporter = first_with(votes, FAILED);
    if (reporter < 0)
        reporter = first_with(votes, NO_HARDWARE);
    for (int pe = 1; reporter < 0 && pe < job.n_pes; pe++) {
        if (strcmp(votes[pe].fabric, votes[0].fabric) == 0)
            continue;
        net_refuse(&candidate->why_not,
                   "this PE is on %s and PE 0 is on %s; name devices of one fabric in "
                   "FERRY_RDMA_DEVICES",
                   votes[pe].fabric, votes[0].fabric);
        reporter = pe;
    }
    return reporter;
}

// A NIC that goes unused costs the user a great deal of speed, so that gets a notice.
static void report_unusable(const char *call, const struct vote *votes,
                            const struct net_candidate *candidate)
{
    if (settings.transport != ASKED_AUTO || candidate->name == tcp_component.name)
        job_fail(STATUS_SYSTEM, call, "the %s transport cannot start: %s", candidate->name,
                 candidate->why_not.text);
    else if (first_with(votes, STARTED) >= 0 || first_with(votes, FAILED) >= 0)
        log_notice(call, "not using %s: %s", candidate->name, candidate->why_not.text);
    else
        log_debug("not using %s: %s", candidate->name, candidate->why_not.text);
}

static void use_component(const struct net_component *component, const struct vote *votes,
                          const struct net_candidate *candidate)
{
    net.abilities = candidate->abilities;
    for (int pe = 0; pe < job.n_pes; pe++)
        keep_common_abilities(&net.abilities, &votes[pe].abilities);
    net.transport = wrapper ? wrapper(component->transport, &net.abilities) : component->transport;
    net.extends_only_on_node = !net.transport->extend_am;
    if (job.n_local > 1)
        net.transport = node_stack_on(net.transport);
    log_debug("transport %s on %s: %s", component->name, candidate->hardware.fabric,
              candidate->hardware.devices);
}

// Collective. Returns whether the job now runs on this transport.
static bool try_component(const char *call, int index)
{
    const struct net_component *component = components[index];
    struct net_candidate candidate;
    enum outcome outcome = settings.transport == ASKED_AUTO
                               ? start_if_worthwhile(component, &candidate)
                               : start_component(component, &candidate);
    struct vote *votes = gather_votes(outcome, &candidate);
    int reporter = find_reporter(votes, &candidate);
    if (reporter < 0)
        use_component(component, votes, &candidate);
    else if (reporter == job.pe)
        report_unusable(call, votes, &candidate);
    free(votes);
    if (reporter >= 0 && outcome == STARTED)
        component->transport->stop();
    return reporter < 0;
}

void net_start(const char *call)
{
    atomic_store(&net.closing, false);
    int first = 0;
    int last = NET_TRANSPORTS - 1;
    if (settings.transport != ASKED_AUTO) {
        first = last = settings.transport - 1;
    } else if (!job_needs_nic()) {
        first = last;
        if (job.pe == 0)
            log_debug("all PEs share a node, so no RDMA device is opened; FERRY_TRANSPORT or "
                      "FERRY_GPU_HEAP=device asks for one");
    }
    for (int index = first; index <= last && !job_has_failed(); index++)
        if (try_component(call, index))
            return;
    // No transport works. The PE that reports why has made the job fail and skips this barrier,
    // so the others wait here until the failure reaches them.
    boot_barrier();
}

void net_stop(void)
{
    if (net.transport)
        net.transport->stop();
    net.transport = NULL;
}

// `winner` names a better transport that was chosen already, or is NULL.
static bool would_choose(int index, const char *winner, struct net_candidate *candidate)
{
    if (settings.transport != ASKED_AUTO)
        return settings.transport - 1 == index ||
               net_refuse(&candidate->why_not, "FERRY_TRANSPORT names %s",
                          components[settings.transport - 1]->name);
    if (!beats_tcp(components[index], candidate))
        return false;
    return !winner || net_refuse(&candidate->why_not, "%s is preferred", winner);
}

void net_probe(struct net_candidate candidates[NET_TRANSPORTS])
{
    const char *winner = NULL;
    for (int index = 0; index < NET_TRANSPORTS; index++) {
        struct net_candidate *candidate = &candidates[index];
        if (start_component(components[index], candidate) != STARTED)
            continue;
        candidate->chosen = would_choose(index, winner, candidate);
        if (candidate->chosen)
            winner = candidate->name;
        components[index]->transport->stop();
    }
}
