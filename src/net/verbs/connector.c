#include "net/verbs/connector.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"

#define PAUSE_BETWEEN_TRIES (50 * MILLISECOND)
// Time beyond this is time in which the PE did not run, and does not count towards the timeout.
#define LONGEST_TRY (1500 * MILLISECOND)

// ETIMEDOUT means that the neighbour has not answered, as when many ask it at once.
static void *connect_all(void *argument)
{
    struct verbs_connector *connector = argument;
    uint64_t spent = 0;
    while (connector->connected < connector->count && !atomic_load(&connector->cancelled)) {
        const struct verbs_connector_task *task = &connector->tasks[connector->connected];
        uint64_t began = clock_now();
        connector->error = verbs_connect_qp(task->qp, &verbs.nics[task->nic].port, &task->path);
        if (!connector->error) {
            connector->connected++;
            continue;
        }
        spent += min_size(clock_now() - began, LONGEST_TRY) + PAUSE_BETWEEN_TRIES;
        if (connector->error != ETIMEDOUT || spent >= clock_span(settings.connect_timeout))
            break;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_BETWEEN_TRIES}, NULL);
    }
    eventfd_write(connector->ended, 1);
    return NULL;
}

int connector_start(struct verbs_connector *connector)
{
    connector->ended = net_require_descriptor(eventfd(0, EFD_CLOEXEC));
    connector->thread = thread_start("ferry-connect", connect_all, connector);
    return connector->ended;
}

void connector_end(struct verbs_connector *connector)
{
    atomic_store(&connector->cancelled, true);
    thread_join(connector->thread);
    close(connector->ended);
}
