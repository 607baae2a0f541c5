// Chooses an entry of an InfiniBand port's table of partition keys.
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/parse.h"
#include "base/settings.h"
#include "net/verbs/verbs.h"

#define ANY (-1)

// What FERRY_VERBS_PKEY asks for. Either may be ANY.
struct wish {
    long partition, index;
};

// A key is written as sysfs and UCX have it (0x8001), or as in the name of an IPoIB interface
// (8001). A short decimal number is an index, as NCCL has it.
static struct wish read_wish(void)
{
    const char *text = settings.verbs_pkey;
    if (!text || parse_is_blank(text) || parse_choice(text, "auto", &(int){0}))
        return (struct wish){ANY, ANY};
    text += strspn(text, " \t");
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    long number = 0;
    if (digits == 4 && parse_is_blank(text + digits))
        number = strtol(text, NULL, 16);
    else if (!parse_integer(text, 0, UINT16_MAX, &number))
        job_fail(
            STATUS_INVALID, NULL,
            "FERRY_VERBS_PKEY is \"%s\", which is not valid; it takes a key such as 0x8001, or "
            "an index such as 1",
            settings.verbs_pkey);
    else if (digits < 4 && parse_is_blank(text + digits))
        return (struct wish){ANY, number};
    return (struct wish){number & PKEY_PARTITION, ANY};
}

// Returns 0 for an empty entry.
static uint16_t read_pkey(struct ibv_context *context, const struct verbs_port *port, int index)
{
    __be16 entry;
    if (ibv.query_pkey(context, port->number, index, &entry) != 0)
        return 0;
    return be16toh(entry) & PKEY_PARTITION ? be16toh(entry) : 0;
}

static bool explain_no_match(struct ibv_context *context, const struct verbs_port *port, int length,
                             struct net_reason *why)
{
    char keys[200] = "";
    size_t used = 0;
    for (int index = 0; index < length && used < sizeof(keys); index++) {
        uint16_t key = read_pkey(context, port, index);
        if (key)
            used += (size_t)snprintf(keys + used, sizeof(keys) - used, "%s%d: 0x%04x",
                                     used ? ", " : "", index, key);
    }
    if (used == 0)
        return net_refuse(why, "%s is in no partition; have the subnet manager add it to one",
                          port->location.name);
    return net_refuse(why,
                      "%s is in no partition that FERRY_VERBS_PKEY=%s names; its keys, by index, "
                      "are %s; name one of them, or unset it",
                      port->location.name, settings.verbs_pkey, keys);
}

// Full membership comes first, because a limited member can talk only to a full one.
bool verbs_choose_partition(struct ibv_context *context, struct verbs_port *port, int length,
                            struct net_reason *why)
{
    struct wish wish = read_wish();
    for (int index = 0; index < length && !(port->address.pkey & PKEY_FULL_MEMBER); index++) {
        uint16_t key = read_pkey(context, port, index);
        bool fits = key && (wish.index == ANY || wish.index == index) &&
                    (wish.partition == ANY || wish.partition == (key & PKEY_PARTITION));
        if (fits && (!port->address.pkey || key & PKEY_FULL_MEMBER)) {
            port->address.pkey = key;
            port->pkey_index = (uint16_t)index;
        }
    }
    return port->address.pkey || explain_no_match(context, port, length, why);
}
