// What this PE's engine has done, from the statistics of src/proxy/stats.h, which only C can read.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct traffic {
    uint64_t commands; // taken from kernels' rings
    // These leave out what barriers and host collectives send to other PEs.
    uint64_t network_operations;
    uint64_t active_messages; // among those
    uint64_t collective_puts; // the puts of host collectives
    // With which quiets end where GPUs need the flush. They are not in `network_operations`, as the
    // barrier that ends each count makes them too.
    uint64_t read_backs;
};

// Since the last call.
void traffic_take(struct traffic *traffic);

#ifdef __cplusplus
}
#endif
