// Checks each failure of a verbs call, on a PE that reaches itself through the mock NICs.
#include <errno.h>

#include "faults/faults.h"
#include "faults/store.h"
#include "rdma/mock/mock.h"

static bool refuses(const char *function, const void *site)
{
    return fault_inject(function, site, (const int[]){ENOMEM, 0});
}

static void exchange(void)
{
    mock_verbs.refuses = refuses;
    exchange_and_finish();
}

static void start_again(void)
{
    mock_verbs.refuses = refuses;
    fail_and_start_again(1);
}

#define ON_NIC                                                                                     \
    "FERRY_TRANSPORT=verbs FERRY_DIRECT=0 FERRY_RDMA_DEVICES=mock0 SHMEM_SYMMETRIC_SIZE=1M"

const struct scenario scenarios[] = {{{ON_NIC, 1, exchange}, 0}, {{0}, 0}};
const struct scenario restarts[] = {{{ON_NIC, STORE_PROCESSES, start_again}, 0}, {{0}, 0}};

#define CANNOT_START "shmem_init: the verbs transport cannot start: "

const struct outcome outcomes[] = {
    {"ibv_get_device_list", 1, CANNOT_START "libibverbs finds no device"},
    {"ibv_open_device", 1, CANNOT_START "cannot open mock0: *; give this user or container"},
    {"ibv_open_device", 1, CANNOT_START "cannot open mock0:1: *; look in dmesg"},
    {"ibv_query_device", 1,
     CANNOT_START "cannot query mock0: Cannot allocate memory; look in dmesg"},
    {"ibv_query_device", 1, CANNOT_START "cannot open mock0:1: *; look in dmesg"},
    {"ibv_query_port", 1, CANNOT_START "cannot query port mock0:1: Cannot allocate memory"},
    {"ibv_alloc_pd", 1, CANNOT_START "cannot open mock0:1: Cannot allocate memory"},
    {"ibv_reg_mr_iova2", 1, "cannot register the library's own memory *: mock0:1 cannot register"},
    {"ibv_reg_mr_iova2", 1,
     "mock0:1 cannot register * bytes of host memory: Cannot allocate memory"},
    {"ibv_reg_mr_iova2", 0, "the host heap has no room for 8 bytes: mock0:1 cannot register"},
    {"ibv_create_comp_channel", 1, "mock0:1 cannot make a completion channel: Cannot allocate"},
    {"ibv_create_cq", 1, "mock0:1 cannot make a completion queue: Cannot allocate memory"},
    {"ibv_create_srq", 1, "mock0:1 cannot make a shared receive queue: Cannot allocate memory"},
    {"ibv_modify_qp", 1, "mock0:1 cannot make a queue pair for PE 0: Cannot allocate memory"},
    {"ibv_modify_qp", 1, "mock0:1 cannot reach PE 0: Cannot allocate memory on the way from LID"},
    {"mock_poll_cq", 1, "mock0:1 cannot poll its completion queue"},
    {"mock_post_srq_recv", 1, "mock0:1 cannot post a receive: Cannot allocate memory"},
    {"mock_post_send", 1, "mock0:1 cannot reach PE 0: it refuses work: Cannot allocate memory"},
    {0}};
