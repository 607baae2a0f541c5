#include "proxy/context.h"

#include <pthread.h>

#include "base/settings.h"
#include "net/net.h"

struct context host_context = {LANE_HOST};
struct context collective_context = {LANE_COLLECTIVES};
struct context device_context = {LANE_DEVICE};
struct context message_context = {LANE_MESSAGES};

static pthread_mutex_t users_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned users[NET_MAX_LANES];

void context_open(struct context *context)
{
    int end = LANE_FIRST_CREATED + (int)settings.context_connections;
    int best = end > LANE_FIRST_CREATED ? LANE_FIRST_CREATED : LANE_HOST;
    pthread_mutex_lock(&users_lock);
    for (int lane = LANE_FIRST_CREATED; lane < end; lane++)
        if (users[lane] < users[best])
            best = lane;
    users[best]++;
    pthread_mutex_unlock(&users_lock);
    context->lane = best;
}

void context_close(struct context *context)
{
    pthread_mutex_lock(&users_lock);
    users[context->lane]--;
    pthread_mutex_unlock(&users_lock);
}
