// Checks each failure of a call to the C library, in jobs on shared memory and on TCP.
#include <shmemg.h>
#include <shmemx.h>

#include "faults/faults.h"
#include "faults/store.h"
#include "support/check.h"

static void use_a_context_and_a_message(void)
{
    shmem_ctx_t context;
    CHECK_EQUAL(shmem_ctx_create(0, &context), 0);
    int sent = 5, received = 0;
    shmemx_msg_request_t request =
        shmemx_msg_recv_nb(&received, sizeof(received), 0, shmem_my_pe());
    shmemx_msg_send(&sent, sizeof(sent), 0, shmem_my_pe());
    shmemx_msg_wait(&request, NULL);
    CHECK_EQUAL(received, sent);
}

// A strided source is packed there.
static void use_a_workspace(void)
{
    static int dest[2], source[3];
    start_and_exchange();
    source[0] = source[2] = 1 + shmem_my_pe();
    shmem_int_alltoalls(SHMEM_TEAM_WORLD, dest, source, 1, 2, 1);
    CHECK(dest[0] == 1 && dest[1] == 2);
    shmem_finalize();
}

static void use_all_else(void)
{
    shmemx_unique_id_t id;
    CHECK_EQUAL(shmemx_get_unique_id(&id), 0);
    start_pes(0);
    start_and_exchange();
    use_a_context_and_a_message();
    shmemx_group_start();
    shmemx_group_end();
    shmem_finalize();
    shmem_finalize();
}

static void use_the_gpu_heap(void)
{
    shmem_init();
    long *block = shmemg_calloc(1, sizeof(*block));
    if (block)
        CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, 0), 0);
    shmem_ctx_t context;
    int error = shmem_ctx_create(SHMEM_DEVICE_CTX, &context);
    CHECK_EQUAL(error != 0, context == SHMEM_CTX_INVALID);
    shmem_finalize();
}

static void start_again(void)
{
    fail_and_start_again(2);
}

const struct scenario scenarios[] = {
    {{"", 2, use_a_workspace}, 0},
    {{"SHMEM_SYMMETRIC_SIZE=1M", 2, exchange_and_finish}, 1},
    {{"FERRY_DIRECT=0 FERRY_TRANSPORT=tcp", 2, exchange_and_finish}, 1},
    {{"FERRY_CHECK=1 FERRY_TRACE=/dev/null FERRY_TCP_INTERFACE=lo", 1, use_all_else}, 0},
    {{"SHMEM_DEVICE_SYMMETRIC_SIZE=1M", 1, use_the_gpu_heap}, 0},
    {{0}, 0}};

const struct scenario restarts[] = {
    {{"", STORE_PROCESSES, start_again}, 0}, {{"", STORE_PROCESSES, start_again}, 1}, {{0}, 0}};

const struct outcome outcomes[] = {
    {"calloc", 1, "out of memory for a table of * items of * bytes"},
    {"aligned_alloc", 1, "out of memory for a collective's * bytes of workspace"},
    {"tsearch", 1, "out of memory for the records of FERRY_CHECK"},
    {"mmap", 1, "cannot map * bytes of address space: *; raise `ulimit -v`"},
    {"mmap", 1, "no memory for a connection to PE ?: Cannot allocate memory"},
    {"mmap", 1, "shmemg_calloc: cannot start the GPU heap: *cannot map * bytes: Cannot allocate"},
    {"mmap", 1, "shmemx_msg_recv_nb: cannot map * bytes for requests; raise `ulimit -v`"},
    {"mmap", 0, "shmem_ctx_create: cannot create a device context: cannot pin"},
    {"memfd_create", 1, "cannot create * bytes of shared memory: Too many open files; see"},
    {"ftruncate", 1, "cannot create * bytes of shared memory: No space left on device; see"},
    {"ftruncate", 1, "shmemg_calloc: cannot start the GPU heap: cannot grow shared memory"},
    {"ftruncate", 0, "the host heap has no room for 8 bytes: on PE 1, shared memory cannot grow"},
    {"ftruncate", 0, "the GPU heap has no room for 8 bytes: cannot grow shared memory"},
    {"open", 1, "cannot write to /dev/null, which FERRY_TRACE names: Permission denied"},
    {"open", 0, "cannot finish the trace in /dev/null: Permission denied"},
    {"write", 1, "cannot write to /dev/null, which FERRY_TRACE names: No space left on device"},
    {"write", 0, "FERRY_TRACE gets no more events from this PE: No space left on device"},
    {"fmemopen", 0, "FERRY_TRACE gets no more events from this PE: Cannot allocate memory"},
    {"socket", 1, "cannot *: Too many open files; raise `ulimit -n`"},
    {"socket", 1, "shmem_init: cannot reach PE 0: *Too many open files; raise `ulimit -n`"},
    {"socket", 1, ": Address family not supported by protocol"},
    {"bind", 1, "cannot listen on *: Address already in use; give each job its own unique ID"},
    {"bind", 1, "cannot listen *: @(Address already in use|Cannot assign requested address)"},
    {"bind", 1, "cannot listen on 127.0.0.1 port 0: Address already in use"},
    {"bind", 1, "cannot listen on 127.0.0.1 port 0: *; bring the loopback interface up"},
    {"connect", 1, "shmem_init: cannot reach PE 0 at *: Network is unreachable; it has died, or"},
    {"connect", 1, "cannot reach PE ? at 127.0.0.1, port *: Network is unreachable; check that"},
    {"connect", 1, "the link to PE ? * is cut"},
    {"accept4", 1, "cannot accept a connection: Too many open files; raise `ulimit -n`"},
    {"getsockopt", 1, "cannot reach PE 0 at *: Operation not permitted"},
    {"getsockopt", 1, "PE ? runs as another user, so memory cannot be shared with it"},
    {"sendmsg", 1, "cannot share memory with PE ?: *; raise `ulimit -n`"},
    {"recvmsg", 1, "the connection to PE ? is lost: Cannot allocate memory"},
    {"getifaddrs", 1, "cannot list the network interfaces: *; raise `ulimit -n`"},
    {"epoll_create1", 1, "cannot *: Too many open files; raise `ulimit -n`"},
    {"epoll_ctl", 1, "cannot watch *: No space left on device; raise fs.epoll.max_user_watches"},
    {"timerfd_create", 1, "cannot open a descriptor: Too many open files; raise `ulimit -n`"},
    {"eventfd", 1,
     "cannot @(open a descriptor|watch the other PEs): Too many open files; raise `ulimit -n`"},
    {"pthread_create", 1, "cannot start the thread ferry-*; raise `ulimit -u`"},
    {"pthread_key_create", 1, "the process has no key left for thread-specific data"},
    {"getrandom", 1, "cannot get random bytes: Function not implemented"},
    {"on_exit", 1, "start_pes: cannot register the finalization at exit"},
    {0}};
