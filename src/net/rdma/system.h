// What the verbs and libfabric transports both need from the operating system and the settings:
// FERRY_RDMA_DEVICES, and the limit on locked memory. They call it as they start, and
// rdma_explain_registration on whichever thread registers memory.
#pragma once

#include "net/net.h"

enum rdma_verdict {
    RDMA_RULED_OUT, // excluded, or left out of a list of the devices to use
    RDMA_ALLOWED,
    RDMA_NAMED
};

// What FERRY_RDMA_DEVICES says of a device, given all of its names. Some may be "".
enum rdma_verdict rdma_judge_device(const char *const *names, size_t count);

// Whether registrations count against a limit on locked memory.
bool rdma_memlock_is_limited(void);

// Returns false if the memlock limit could not hold even the endpoints' buffers and a small heap.
bool rdma_check_memlock(const char *device, struct net_reason *why_not);

// Says why a registration failed with this errno, and what to do about it.
void rdma_explain_registration(const char *device, const struct net_memory *memory, int error,
                               const char *cause, struct net_reason *why);
