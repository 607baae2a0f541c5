// Stacks the wrapper on the job's transport when the environment asks for it.
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "net/select.h"
#include "wrapper.h"

struct wrapper wrapper;

static bool *mode_named(const char *word)
{
    if (strcmp(word, "chaos") == 0)
        return &wrapper.chaos;
    if (strcmp(word, "atomics") == 0)
        return &wrapper.atomics;
    if (strcmp(word, "device") == 0)
        return &wrapper.device;
    if (strcmp(word, "packs") == 0)
        return &wrapper.packs;
    fatal(NULL, "FERRY_TEST_NET: '%s' is not chaos, atomics, device or packs", word);
}

static void read_modes(const char *modes)
{
    char *words = strdup(modes);
    char *rest = words;
    for (const char *word; (word = strsep(&rest, ","));)
        *mode_named(word) = true;
    free(words);
    const char *seed = getenv("FERRY_TEST_SEED");
    wrapper.seed = seed ? strtoull(seed, NULL, 0) : 1;
}

static const struct net_transport *wrap(const struct net_transport *chosen,
                                        struct net_abilities *abilities)
{
    const char *modes = getenv("FERRY_TEST_NET");
    if (!modes || !*modes)
        return chosen;
    wrapper = (struct wrapper){.inner = chosen, .inner_abilities = *abilities};
    read_modes(modes);
    log_debug("test transport: %s, seed %llu", modes, (unsigned long long)wrapper.seed);

    // Promise no more than the table demands, so that whatever relies on more fails.
    abilities->atomics |= wrapper.atomics;
    abilities->device_memory |= wrapper.device;
    abilities->copies_writes = false;
    memset(abilities->keeps_order, 0, sizeof abilities->keeps_order);
    abilities->keeps_order[NET_AM] = 1U << NET_AM;
    if (!wrapper.chaos)
        abilities->keeps_order[NET_WRITE] =
            wrapper.inner_abilities.keeps_order[NET_WRITE] & (1U << NET_WRITE | 1U << NET_AM);
    if (wrapper.packs) {
        abilities->packed_bytes = 64;
        abilities->packs_from = (uint16_t)(1 + wrapper.seed % 4);
    }

    static struct net_transport table;
    table = *chosen;
    table.register_memory = wrapper_register;
    table.deregister_memory = wrapper_deregister;
    wrapper_fill_link_functions(&table);
    return &table;
}

__attribute__((constructor)) static void install(void)
{
    net_set_wrapper(wrap);
}
