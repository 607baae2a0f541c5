// Each member sends its arguments to the next, so a difference anywhere shows between two
// neighbours.
#include "coll/arguments.h"

#include <inttypes.h>
#include <stdio.h>

#define REMEDY "every member must make the same collective calls, with the same arguments"

static struct packed_arguments pack(const char *call, const struct arguments *arguments)
{
    struct packed_arguments packed = {
        .root = arguments->root,
        .bytes = arguments->bytes,
        .strides = {arguments->dest_stride, arguments->source_stride}};
    snprintf(packed.call, sizeof(packed.call), "%s", call ? call : "the library");
    snprintf(packed.kind, sizeof(packed.kind), "%s",
             arguments->kind ? arguments->kind : packed.call);
    return packed;
}

static void compare(const char *call, const struct packed_arguments *own,
                    const struct packed_arguments *theirs, int pe)
{
    if (strncmp(own->kind, theirs->kind, sizeof(own->kind)) != 0)
        job_fail(STATUS_INVALID, call, "PE %d is in %.63s instead; " REMEDY, pe, theirs->call);
    else if (own->root != theirs->root)
        job_fail(STATUS_INVALID, call,
                 "the root is %" PRId64 " here, but %" PRId64 " on PE %d; " REMEDY, own->root,
                 theirs->root, pe);
    else if (own->bytes != theirs->bytes)
        job_fail(STATUS_INVALID, call,
                 "the count comes to %" PRIu64 " bytes here, but %" PRIu64 " on PE %d; " REMEDY,
                 own->bytes, theirs->bytes, pe);
    else if (memcmp(own->strides, theirs->strides, sizeof(own->strides)) != 0)
        job_fail(STATUS_INVALID, call,
                 "the strides are %" PRId64 " and %" PRId64 " here, but %" PRId64 " and %" PRId64
                 " on PE %d; " REMEDY,
                 own->strides[0], own->strides[1], theirs->strides[0], theirs->strides[1], pe);
}

void arguments_compare(struct group *group, size_t offset, const struct arguments *arguments)
{
    const char *call = group->arrivals->call;
    struct packed_arguments own = pack(call, arguments);
    group_put(group, group_neighbour(group, 1), control_at(offset), &own, sizeof(own));
    group_complete(group);
    if (!group_status(group))
        compare(call, &own, control_own(offset), group->members.pes[group_neighbour(group, -1)]);
    // No member may start a collective that another has found wrong, or overwrite unread arguments.
    group_sync(group);
}
