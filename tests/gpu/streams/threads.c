// Checks host threads that queue work side by side, or one after the other.
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "../../../src/driver/stream_order.h"
#include "harness.h"

struct job {
    void (*run)(void *);
    void *argument;
};

static void *run_job(void *job)
{
    int gpus;
    CUDA(cudaGetDeviceCount(&gpus));
    CUDA(cudaSetDevice(me % gpus));
    ((struct job *)job)->run(((struct job *)job)->argument);
    return NULL;
}

static void on_new_thread(void (*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, run_job, &(struct job){run, argument}), 0);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

// CUDA does not say whether a thread's exit waits for its stream. The executor's does not.
#ifdef __FERRY_CPU__
static void await_word(void *word)
{
    shmemx_signal_wait_until_on_stream(word, SHMEM_CMP_EQ, 1, cudaStreamPerThread);
}

static void set_word(void *word)
{
    shmemx_signal_set_on_stream(word, 1, me, cudaStreamPerThread);
}

// The second thread takes over the first one's pthread_t, but has a stream of its own.
static void check_successive_threads(void)
{
    uint64_t *word = symmetric(sizeof(*word));
    on_new_thread(await_word, word);
    on_new_thread(set_word, word);
    shmemg_free(word);
}
#endif

static const struct order_key shared_key = {ORDER_CHANNEL, 1, 0};

// The delay only makes it likely that a wait which is missing shows.
static void finish_late(void *finished)
{
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    *(_Atomic bool *)finished = true;
}

static void queue_late_work(void *finished)
{
    CHECK_EQUAL(ferry_private_order_wait(shared_key, stream), 0);
    CUDA(cudaLaunchHostFunc(stream, finish_late, finished));
    CHECK_EQUAL(ferry_private_order_record(shared_key, stream), 0);
}

// One thread's whole call falls within another's, as two sends with one tag may. A free has to wait
// for both.
static void check_call_within_call(void)
{
    _Atomic bool finished = false;
    void *block = symmetric(1);
    cudaStream_t other = new_stream();
    CHECK_EQUAL(ferry_private_order_wait(shared_key, other), 0);
    on_new_thread(queue_late_work, (void *)&finished);
    CHECK_EQUAL(ferry_private_order_record(shared_key, other), 0);
    shmemg_free(block);
    CHECK(finished);
    CUDA(cudaStreamDestroy(other));
}

enum {
    GROUPS = 8,
    EXCHANGES = 16,
    SENT = 8
};

static _Atomic int groups_filled;

// The receives have room for long messages, so each group is many launches. Both threads make them
// at the same moment.
static void queue_exchanges(void *block)
{
    for (int group = 1; group <= GROUPS; group++) {
        shmemx_group_start();
        for (int i = 0; i < EXCHANGES; i++) {
            shmemx_msg_send_on_stream(block, SENT, 0, me, stream);
            shmemx_msg_recv_on_stream((char *)block + SENT, LONG_COPY, 0, me, NULL, stream);
        }
        for (groups_filled++; groups_filled < 2 * group;)
            ;
        shmemx_group_end();
    }
}

// A group hangs if the launches of another come between its own.
static void check_threads_on_one_stream(void)
{
    char *blocks[] = {symmetric(SENT + LONG_COPY), symmetric(SENT + LONG_COPY)};
    pthread_t threads[2];
    struct job jobs[] = {{queue_exchanges, blocks[0]}, {queue_exchanges, blocks[1]}};
    groups_filled = 0;
    for (unsigned i = 0; i < 2; i++)
        fill(blocks[i], SENT, i);
    for (unsigned i = 0; i < 2; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    for (unsigned i = 0; i < 2; i++)
        CHECK_EQUAL(pthread_join(threads[i], NULL), 0);
    finish(stream);
    for (unsigned i = 0; i < 2; i++) {
        CHECK(is_filled(blocks[i] + SENT, SENT, i));
        shmemg_free(blocks[i]);
    }
}

CASE(threads)
{
    check_call_within_call();
    check_threads_on_one_stream();
#ifdef __FERRY_CPU__
    check_successive_threads();
#endif
}
