#include "net/connect/peer_addresses.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "socket/interfaces.h"

// What a machine tells the others: its usable addresses, best first. The rest have family 0.
struct offer {
    struct socket_address addresses[MAX_PEER_ADDRESSES];
    bool last_resort[MAX_PEER_ADDRESSES];
};

static struct {
    struct offer *offers; // by machine, or NULL when there is only one
    struct interface *own;
    int n_own;
} known;

static struct offer own_offer(void)
{
    struct offer offer = {0};
    char text[ADDRESS_TEXT_BYTES];
    for (int i = 0; i < known.n_own && i < MAX_PEER_ADDRESSES && !known.own[i].unused; i++) {
        offer.addresses[i] = known.own[i].address;
        offer.last_resort[i] = known.own[i].last_resort;
        log_debug("sockets: offering %s on %s", address_host_text(&offer.addresses[i], text),
                  known.own[i].name);
    }
    if (!offer.addresses[0].any.sa_family)
        interfaces_refuse(NULL);
    return offer;
}

void peer_addresses_start(void)
{
    if (job.n_machines == 1)
        return;
    known.n_own = interfaces_list(&known.own);
    struct offer mine = own_offer();
    struct offer *by_pe = boot_gather(&mine, sizeof mine);
    // Control sockets listen on every address, so one PE's offer serves for its whole machine.
    known.offers = must_allocate((size_t)job.n_machines, sizeof mine);
    for (int pe = job.n_pes - 1; pe >= 0; pe--)
        known.offers[job.machine_of[pe]] = by_pe[pe];
    free(by_pe);
}

void peer_addresses_stop(void)
{
    free(known.offers);
    free(known.own);
    memset(&known, 0, sizeof known);
}

// How likely an address is to reach the machine that offered it, best first.
enum reachability {
    SHARED_SUBNET,
    ROUTED,
    LAST_RESORT_SHARED_SUBNET,
    LAST_RESORT,
    UNREACHABLE
};

static enum reachability reachability_of(const struct socket_address *address, bool last_resort)
{
    bool has_family = false;
    bool shared = false;
    for (const struct interface *own = known.own; own < known.own + known.n_own; own++) {
        if (address_same_host(&own->address, address))
            return UNREACHABLE; // it would lead back to this machine
        if (own->unused || own->address.any.sa_family != address->any.sa_family)
            continue;
        has_family = true;
        shared |= own->last_resort == last_resort &&
                  address_shares_prefix(&own->address, address, own->prefix);
    }
    if (!has_family)
        return UNREACHABLE;
    if (last_resort)
        return shared ? LAST_RESORT_SHARED_SUBNET : LAST_RESORT;
    return shared ? SHARED_SUBNET : ROUTED;
}

int peer_addresses_of(int pe, uint16_t port, struct socket_address choices[MAX_PEER_ADDRESSES])
{
    assert(pe >= 0 && pe < job.n_pes);
    if (job.machine_of[pe] == job.machine_of[job.pe]) {
        choices[0] = address_loopback(port);
        return 1;
    }
    const struct offer *offer = &known.offers[job.machine_of[pe]];
    int count = 0;
    for (enum reachability rank = SHARED_SUBNET; rank < UNREACHABLE; rank++)
        for (int i = 0; i < MAX_PEER_ADDRESSES && offer->addresses[i].any.sa_family; i++)
            if (reachability_of(&offer->addresses[i], offer->last_resort[i]) == rank)
                choices[count++] = address_from(&offer->addresses[i].any, port);
    char text[ADDRESS_TEXT_BYTES];
    if (count == 0)
        job_fail(STATUS_PEER_LOST, NULL,
                 "cannot reach PE %d: each address of its machine, such as %s, is also this "
                 "machine's own or of a family that this machine lacks; set FERRY_TCP_INTERFACE to "
                 "a network that joins them",
                 pe, address_host_text(&offer->addresses[0], text));
    return count;
}
