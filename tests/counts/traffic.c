#include "traffic.h"

#include "proxy/stats.h"

void traffic_take(struct traffic *traffic)
{
    static struct stats before;
    struct stats now = ferry_private_stats();
    *traffic =
        (struct traffic){now.ring_batches.operations - before.ring_batches.operations,
                         now.posted - before.posted, now.active_messages - before.active_messages,
                         now.paths[STATS_COLLECTIVES].operations[REQUEST_PUT] -
                             before.paths[STATS_COLLECTIVES].operations[REQUEST_PUT]};
    before = now;
}
