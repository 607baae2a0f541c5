// What a test may ask of the test transport, on any thread. It finds these with dlsym, as it is
// linked with the real library. Both leave out the channel of collectives, so barriers go on.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define EVERY_ACKNOWLEDGEMENT UINT64_MAX

struct test_net_posted {
    uint64_t writes, reads, atomics, active_messages;
};

// Lets only so many more operations be reported complete. The others still take effect.
__attribute__((visibility("default"))) void ferry_private_test_acknowledge(uint64_t count);
// The operations accepted since the last reset.
__attribute__((visibility("default"))) struct test_net_posted ferry_private_test_posted(bool reset);

#ifdef __cplusplus
}
#endif
