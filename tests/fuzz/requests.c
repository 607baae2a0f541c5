// Fuzzes the engine's handler of active messages, with requests from a peer that may send anything.
// Each buffer has exactly its length, so that the sanitizer sees any access beyond it.
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "proxy/am.h"
#include "proxy/shard.h"

#define EXTENT 1000

struct segment segments[FERRY_MAX_SEGMENTS];
struct shard shards[MAX_SHARDS];

// A number that may pass for an offset or a step, or one whose multiples wrap round to such.
static uint64_t plausible(struct input *input)
{
    uint64_t small = input_choose(input, 256) << input_choose(input, 3);
    unsigned parts = input_choose(input, 16);
    return parts < 8 ? small : parts == 8 ? -small : UINT64_MAX / (parts - 7) + small;
}

static struct am_header plausible_header(struct input *input)
{
    struct am_header header = {0};
    header.kind = (uint8_t)input_choose(input, REQUEST_ATOMIC + 2);
    header.atomic = (uint8_t)input_choose(input, FERRY_ATOMIC_COUNT + 1);
    header.width = (uint8_t)input_choose(input, 256);
    header.is_run = input_choose(input, 4) == 3;
    header.offset = plausible(input);
    header.step = plausible(input);
    return header;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct net_endpoint endpoint;
    if (!segments->base) {
        segments->base = calloc(1, EXTENT);
        segments->extent = EXTENT;
    }
    struct input input = {data, size};
    bool raw = input_choose(&input, 8) == 7;
    struct am_header header = plausible_header(&input);
    size_t length = input_choose(&input, 256);
    size_t reply_length = input_choose(&input, 2) ? input_choose(&input, 256) : 0;
    char *message = malloc(max_size(length, 1));
    char *reply = reply_length ? malloc(reply_length) : NULL;
    input_take(&input, message, length);
    if (!raw)
        memcpy(message, &header, min_size(length, AM_ATOMIC_BYTES));
    struct net_link link = {.endpoint = &endpoint};
    FUZZ_REQUIRE(am_serve(&link, message, length, reply, reply_length) != NET_LATER);
    free(reply);
    free(message);
    return 0;
}
