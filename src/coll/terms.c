// Each member tells the next its terms, so a difference anywhere shows between two neighbours.
#include "coll/terms.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"

#define REMEDY "every member must make the same collective calls, with the same arguments"

static struct written_terms write_down(const char *call, const struct terms *terms)
{
    struct written_terms written = {.root = terms->root,
                                    .bytes = terms->bytes,
                                    .strides = {terms->dest_stride, terms->source_stride}};
    snprintf(written.call, sizeof(written.call), "%s", call ? call : "the library");
    snprintf(written.kind, sizeof(written.kind), "%s", terms->kind ? terms->kind : written.call);
    return written;
}

static void require_alike(const char *call, const struct written_terms *own,
                          const struct written_terms *theirs, int pe)
{
    if (strncmp(own->kind, theirs->kind, sizeof(own->kind)) != 0)
        fatal(call, "PE %d is in %.63s instead; " REMEDY, pe, theirs->call);
    if (own->root != theirs->root)
        fatal(call, "the root is %" PRId64 " here, but %" PRId64 " on PE %d; " REMEDY, own->root,
              theirs->root, pe);
    if (own->bytes != theirs->bytes)
        fatal(call, "the count comes to %" PRIu64 " bytes here, but %" PRIu64 " on PE %d; " REMEDY,
              own->bytes, theirs->bytes, pe);
    if (memcmp(own->strides, theirs->strides, sizeof(own->strides)) != 0)
        fatal(call,
              "the strides are %" PRId64 " and %" PRId64 " here, but %" PRId64 " and %" PRId64
              " on PE %d; " REMEDY,
              own->strides[0], own->strides[1], theirs->strides[0], theirs->strides[1], pe);
}

void terms_compare(struct group *group, size_t offset, const struct terms *terms)
{
    const char *call = group->attendance->call;
    struct written_terms own = write_down(call, terms);
    group_put(group, group_neighbour(group, 1), control_at(offset), &own, sizeof(own));
    group_complete(group);
    require_alike(call, &own, control_own(offset), group->members.pes[group_neighbour(group, -1)]);
    // Nobody starts on a collective that another has found wrong, or overwrites unread terms.
    group_sync(group);
}
