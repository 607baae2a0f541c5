// A connector is a thread that connects a link's queue pairs, which may block and may take many
// tries. link.c calls this, on the thread that is using the endpoint.
#pragma once

#include <pthread.h>

#include "net/verbs/verbs.h"

struct verbs_connector {
    // The caller fills these in, and then leaves them and the queue pairs alone until the end.
    int count;
    struct verbs_connector_task {
        struct ibv_qp *qp;
        int nic;
        struct verbs_address peer;
        struct verbs_path path;
    } tasks[VERBS_MAX_QPS];

    int ended; // an eventfd
    pthread_t thread;
    _Atomic bool cancelled;
    int connected; // how many of the tasks
    int error;     // the errno of the next
};

// Returns a descriptor that is readable once the thread is done.
int connector_start(struct verbs_connector *connector);
// Stops the thread, which takes up to a second if it is not done. The result is then valid.
void connector_end(struct verbs_connector *connector);
