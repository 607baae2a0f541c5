// Each key has an event that stands for its latest work. New work waits for the event, and then
// records it. The wait is left out where the stream's id shows that the event was recorded on the
// same stream. A handle cannot show that: it may be a destroyed stream's, or the per-thread one's.
//
// A graph does the same with external event nodes, which take effect at each launch. Those do not
// order the nodes of one graph, so within a capture a second event makes the edges.
#include "driver/stream_order.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"

// Once there are this many keys, a new key reuses the record of an idle one.
#define RECYCLE_FROM 64
// CUDA does not say when a capture ends, so each key remembers this many of its latest ones.
#define CAPTURES 64

struct capture {
    uint64_t id;              // 0 while unused
    struct CUevent_st *event; // the key's latest work in it
};

// The record of one key.
struct order {
    struct order_key key;
    struct CUevent_st *event;
    size_t number;  // its place in `orders`
    unsigned users; // calls that are queueing work with it

    // Guards the fields below. CUDA may block a call on a stream whose queue is full, and that must
    // hold up no other key.
    pthread_mutex_t lock;
    uint64_t latest_thread;    // the last to wait or record, by this_thread
    uint64_t latest_stream;    // the id of the last stream to record `event`, graphs aside
    struct capture *captures;  // CAPTURES of them once a graph has used the key, or NULL
    uint64_t newest_forgotten; // the highest id that has lost its entry in `captures`
};

// Guards the list, and each record's `key` and `users`. It is never held while the host waits for
// the GPU. A record lasts until stream_order_stop.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct order **orders;
static size_t n_orders;
static size_t next_to_recycle;
static _Atomic bool has_untracked_graph; // some graph holds work that records no event

// A number for the calling thread. Unlike a pthread_t, it never passes to a later thread. It is odd
// and above 1, so it equals no stream's handle.
static uint64_t this_thread(void)
{
    static _Atomic uint64_t threads;
    static _Thread_local uint64_t number;
    if (!number)
        number = 2 * ++threads + 1;
    return number;
}

struct order_key order_key_of_stream(struct CUstream_st *stream)
{
    bool per_thread = (uintptr_t)stream == CUDA_PER_THREAD_STREAM;
    return (struct order_key){ORDER_STREAM, per_thread ? this_thread() : (uintptr_t)stream, 0};
}

static bool enter(void)
{
    if (!gpu.driver || !gpu.driver->enter())
        return false;
    pthread_mutex_lock(&lock);
    return true;
}

static int leave(unsigned error)
{
    pthread_mutex_unlock(&lock);
    gpu.driver->leave();
    return (int)error;
}

static struct order *find(struct order_key key)
{
    for (size_t i = 0; i < n_orders; i++)
        if (order_keys_equal(orders[i]->key, key))
            return orders[i];
    return NULL;
}

// A record that a graph has used is never idle, as the graph may be launched at any time. Querying
// an event takes time, so this gives up after two.
static struct order *find_idle(void)
{
    if (n_orders < RECYCLE_FROM)
        return NULL;
    for (size_t seen = 0, asked = 0; seen < n_orders && asked < 2; seen++) {
        struct order *order = orders[next_to_recycle++ % n_orders];
        if (order->users || order->captures)
            continue;
        if (gpu.driver->events->query(order->event) == CUDA_SUCCESS)
            return order;
        asked++;
    }
    return NULL;
}

static unsigned find_or_add(struct order_key key, struct order **order)
{
    if ((*order = find(key)))
        return CUDA_SUCCESS;
    if (!(*order = find_idle())) {
        struct order **grown = realloc(orders, (n_orders + 1) * sizeof(struct order *));
        if (!grown)
            return CUDA_ERROR_OUT_OF_MEMORY;
        orders = grown;
        struct CUevent_st *event;
        unsigned error = gpu.driver->events->create(&event);
        if (error)
            return error;
        *order = orders[n_orders] = must_allocate(1, sizeof(**order));
        **order =
            (struct order){.event = event, .number = n_orders++, .lock = PTHREAD_MUTEX_INITIALIZER};
    }
    (*order)->key = key;
    return CUDA_SUCCESS;
}

// The entry with this id, or else the oldest. CUDA numbers captures in rising order.
static struct capture *entry_for(struct order *order, uint64_t id)
{
    if (!order->captures)
        order->captures = must_allocate(CAPTURES, sizeof(*order->captures));
    struct capture *oldest = order->captures;
    for (struct capture *each = order->captures; each < order->captures + CAPTURES; each++) {
        if (each->id == id)
            return each;
        if (each->id < oldest->id)
            oldest = each;
    }
    if (id <= order->newest_forgotten)
        job_fail(
            STATUS_INVALID, NULL,
            "a stream capture is still open after %d later ones that use the same team, channel "
            "or messages; end it sooner",
            CAPTURES);
    return oldest;
}

static void forget_captures(struct order *order)
{
    for (size_t i = 0; order->captures && i < CAPTURES; i++)
        if (order->captures[i].event)
            gpu.driver->events->destroy(order->captures[i].event);
    free(order->captures);
    order->captures = NULL;
    order->newest_forgotten = 0;
}

static unsigned wait_in_capture(struct order *order, uint64_t id, struct CUstream_st *stream)
{
    const struct gpu_events *events = gpu.driver->events;
    const struct capture *capture = entry_for(order, id);
    if (capture->id == id)
        return events->wait(stream, capture->event, false);
    return settings.graph_order ? events->wait(stream, order->event, true) : CUDA_SUCCESS;
}

// The edges start after the record node, so that a graph's last such node is its last to run.
static unsigned record_in_capture(struct order *order, uint64_t id, struct CUstream_st *stream)
{
    const struct gpu_events *events = gpu.driver->events;
    struct capture *capture = entry_for(order, id);
    unsigned error = capture->event ? CUDA_SUCCESS : events->create(&capture->event);
    if (error)
        return error;
    if (capture->id != id && capture->id > order->newest_forgotten)
        order->newest_forgotten = capture->id;
    capture->id = id;
    if (settings.graph_order)
        error = events->record(order->event, stream, true);
    else
        has_untracked_graph = true;
    return error ? error : events->record(capture->event, stream, false);
}

// If another thread's call has come between this one's wait and its record, the event has to stand
// for both.
static unsigned use_event(struct order *order, const struct order_stream *stream, bool record)
{
    const struct gpu_events *events = gpu.driver->events;
    bool follows_it = stream->id && stream->id == order->latest_stream && !order->captures;
    bool waits = !follows_it && (!record || order->latest_thread != this_thread());
    order->latest_thread = this_thread();
    unsigned error = waits ? events->wait(stream->handle, order->event, false) : CUDA_SUCCESS;
    if (error || !record)
        return error;
    order->latest_stream = stream->id;
    return events->record(order->event, stream->handle, false);
}

static int wait_or_record(struct order *order, const struct order_stream *stream, bool record)
{
    if (!order)
        return CUDA_SUCCESS;
    pthread_mutex_lock(&order->lock);
    unsigned error =
        stream->capture
            ? (record ? record_in_capture : wait_in_capture)(order, stream->capture, stream->handle)
            : use_event(order, stream, record);
    pthread_mutex_unlock(&order->lock);
    return (int)error;
}

// Finds the key's record, and keeps it from being recycled until `drop`.
static int hold(struct order_key key, const struct order_stream *stream, struct order **order)
{
    assert(key.kind != ORDER_UNUSED);
    *order = NULL;
    // Event nodes would tie together all graphs that were captured on this stream.
    if (stream->capture && key.kind == ORDER_STREAM) {
        has_untracked_graph = true;
        return CUDA_SUCCESS;
    }
    pthread_mutex_lock(&lock);
    unsigned error = find_or_add(key, order);
    if (!error)
        (*order)->users++;
    pthread_mutex_unlock(&lock);
    return (int)error;
}

static void drop(struct order *order)
{
    if (!order)
        return;
    pthread_mutex_lock(&lock);
    order->users--;
    pthread_mutex_unlock(&lock);
}

int stream_order_inspect(struct CUstream_st *handle, struct order_stream *stream)
{
    const struct gpu_events *events = gpu.driver->events;
    *stream = (struct order_stream){.handle = handle};
    unsigned error = events->find_capture(handle, &stream->capture);
    return (int)(error || stream->capture ? error : events->identify(handle, &stream->id));
}

int stream_order_begin(struct order_key key, const struct order_stream *stream,
                       struct order **order)
{
    int error = hold(key, stream, order);
    return error ? error : wait_or_record(*order, stream, false);
}

int stream_order_end(struct order *order, const struct order_stream *stream)
{
    int error = wait_or_record(order, stream, true);
    drop(order);
    return error;
}

size_t stream_order_number(const struct order *order)
{
    return order->number;
}

static int use_key(struct order_key key, struct CUstream_st *handle, bool record)
{
    if (!gpu.driver || !gpu.driver->enter())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct order_stream stream;
    struct order *order = NULL;
    int error = stream_order_inspect(handle, &stream);
    error = error ? error : hold(key, &stream, &order);
    error = error ? error : wait_or_record(order, &stream, record);
    drop(order);
    gpu.driver->leave();
    return error;
}

int ferry_private_order_wait(struct order_key key, struct CUstream_st *stream)
{
    return use_key(key, stream, false);
}

int ferry_private_order_record(struct order_key key, struct CUstream_st *stream)
{
    return use_key(key, stream, true);
}

// Drops the lock meanwhile, as other threads may have to queue what the work is waiting for.
static unsigned synchronize(struct CUevent_st *event)
{
    pthread_mutex_unlock(&lock);
    unsigned error = gpu.driver->events->synchronize(event);
    pthread_mutex_lock(&lock);
    return error;
}

int ferry_private_order_finish(struct order_key key)
{
    if (!enter())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct order *order = find(key);
    unsigned error = order ? synchronize(order->event) : CUDA_SUCCESS;
    // A graph with no event nodes may still be using the key's number, which is about to be free.
    if ((order = find(key)) && order->captures && !settings.graph_order) {
        leave(error);
        gpu.driver->synchronize();
        if (!enter())
            return CUDA_ERROR_INVALID_CONTEXT;
    }
    if ((order = find(key))) {
        forget_captures(order);
        order->key.kind = ORDER_UNUSED;
    }
    return leave(error);
}

// Its kind is ORDER_UNUSED if there is none.
static struct order_key some_key_of(uint64_t context)
{
    struct order_key key = {.kind = ORDER_UNUSED};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < n_orders && key.kind == ORDER_UNUSED; i++)
        if (orders[i]->key.context == context)
            key = orders[i]->key;
    pthread_mutex_unlock(&lock);
    return key;
}

int stream_order_finish_context(uint64_t context)
{
    assert(context != 0);
    int error = 0;
    for (struct order_key key; !error && (key = some_key_of(context)).kind != ORDER_UNUSED;)
        error = ferry_private_order_finish(key);
    return error;
}

int stream_order_drain(void)
{
    if (!enter())
        return CUDA_ERROR_INVALID_CONTEXT;
    unsigned error = CUDA_SUCCESS;
    for (size_t i = 0, count = n_orders; i < count && !error; i++)
        error = synchronize(orders[i]->event);
    leave(error);
    if (has_untracked_graph)
        gpu.driver->synchronize();
    return (int)error;
}

void stream_order_stop(void)
{
    if (enter()) {
        for (size_t i = 0; i < n_orders; i++) {
            forget_captures(orders[i]);
            gpu.driver->events->destroy(orders[i]->event);
            free(orders[i]);
        }
        leave(CUDA_SUCCESS);
    }
    free(orders);
    orders = NULL;
    n_orders = 0;
    has_untracked_graph = false;
}
