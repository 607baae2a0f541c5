#include "traffic.h"

#include "proxy/stats.h"

void traffic_take(struct traffic *traffic)
{
    static struct stats before;
    struct stats now = ferry_private_stats();
    uint64_t read_backs = now.read_backs - before.read_backs;
    *traffic = (struct traffic){now.ring_batches.operations - before.ring_batches.operations,
                                now.posted - before.posted - read_backs,
                                now.active_messages - before.active_messages,
                                now.paths[STATS_COLLECTIVES].operations[REQUEST_PUT] -
                                    before.paths[STATS_COLLECTIVES].operations[REQUEST_PUT],
                                read_backs};
    before = now;
}
