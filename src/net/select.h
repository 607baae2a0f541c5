// The choice of transport, which net_start makes: verbs, libfabric or TCP, the first that every PE
// can use. This header has the other ways in: ferry-info probes the candidates, src/gpu names the
// PE's GPU, and tests wrap the result. They are called on an application thread, and none is
// thread-safe.
#pragma once

#include <stdbool.h>

#include "net/net.h"

#define NET_TRANSPORTS 3

// What a started transport runs on.
struct net_hardware {
    char fabric[48];   // such as "RoCE" or a libfabric provider; PEs that differ cannot talk
    char devices[464]; // the devices in use, with their ports and addresses
};

// What trying one transport on this machine showed.
struct net_candidate {
    const char *name;
    bool starts; // it works on this machine, when asked for by name
    bool chosen; // a job across machines like this one would use it, with these settings
    struct net_hardware hardware; // where it starts
    struct net_abilities abilities;
    struct net_reason why_not; // where it is not chosen
};

// Starts and stops each transport in turn, best first. Local: it needs the settings but no job.
// No transport may be running.
void net_probe(struct net_candidate candidates[NET_TRANSPORTS]);

// Tells the transports which GPU this PE uses, as "0000:3b:00.0". Before net_start it decides which
// NIC is taken. Afterwards it gives a notice if another would have been nearer.
void net_set_gpu(const char *pci_address);

// Why this PE's transport has given up GPU memory that its provider offers, or "". The transport
// sets it as it starts, and src/gpu tells the user once a heap is the slower for it.
extern HIDDEN struct net_reason net_gpu_refusal;

// For test builds, to set before net_start. It is given the chosen transport, already started, and
// returns the one to use, whose `start` is never called. It may change the abilities.
typedef const struct net_transport *net_wrapper(const struct net_transport *chosen,
                                                struct net_abilities *abilities);
void net_set_wrapper(net_wrapper *wrap);
