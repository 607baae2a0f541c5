// The entry points for puts, gets, signals and waits on streams. On the program's thread, each
// checks its arguments and queues steps for the kernel of device/kernels/steps.cu.
#include <assert.h>
#include <shmemx.h>

#include "api/route.h"
#include "api/team.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"
#include "gpu/streams/stream.h"

// A strided element takes a memory transaction of its own, so it counts for this much.
#define STRIDED_ELEMENT_BYTES 16

EXPORT void shmemx_group_start(void)
{
    stream_group_start();
}

EXPORT void shmemx_group_end(void)
{
    entry_result(stream_group_end(__func__));
}

static void queue_order(const char *call, enum ferry_step_kind kind, shmemx_stream_t stream)
{
    entry_result(stream_check(call)
                     ?: stream_queue(call, stream, &(struct ferry_step){.kind = kind}));
}

EXPORT void shmemx_fence_on_stream(shmemx_stream_t stream)
{
    queue_order(__func__, FERRY_STEP_FENCE, stream);
}

EXPORT void shmemx_quiet_on_stream(shmemx_stream_t stream)
{
    queue_order(__func__, FERRY_STEP_QUIET, stream);
}

static enum status check_target(const char *call, int pe)
{
    return likely((unsigned)pe < runtime_pes) ? stream_check(call)
                                              : runtime_refusal(call, pe, (int)runtime_pes);
}

static enum status check_words(const char *call, const void *words, size_t width, size_t count)
{
    struct symmetric at;
    return words_find(call, words, width, count, &at)
               ?: stream_check_symmetric(call, words, width * count, NULL);
}

// Checks the two sides of a put or get. `bytes` are those of the remote one, from `lowest`.
static enum status check_sides(const char *call, bool put, const struct ferry_transfer *transfer,
                               const void *lowest, size_t bytes, struct symmetric *remote)
{
    return stream_check_symmetric(call, lowest, bytes, remote)
               ?: stream_check_local(call, put ? "source" : "dest",
                                     put ? transfer->source : transfer->dest);
}

// Turns a contiguous put or get into a copy if it can. Its threads have no bytes to move where one
// command can leave it all to the proxy.
static struct stream_work choose_way(struct ferry_step *step, struct symmetric remote, size_t bytes)
{
    struct ferry_transfer *transfer = &step->transfer;
    bool put = step->kind == FERRY_STEP_PUT;
    char *mapped = gpu_view_address(remote, transfer->pe);
    if (!mapped) {
        const void *local = put ? transfer->source : transfer->dest;
        const struct segment *home = segment_lookup_local((uintptr_t)local, bytes).segment;
        bool proxy_reaches = home && gpu_view_of(home) && !home->relayed;
        return (struct stream_work){proxy_reaches ? 0 : bytes, .waits = true};
    }
    // A buffer may be registered anew, and mapped elsewhere, between the replays of a graph.
    if (remote.segment == gpu_heap.segment) {
        step->kind = FERRY_STEP_COPY;
        if (put)
            transfer->dest = mapped;
        else
            transfer->source = mapped;
    }
    return (struct stream_work){.bytes = bytes};
}

static enum status plan_contiguous(const char *call, struct ferry_step *step,
                                   struct stream_work *work)
{
    const struct ferry_transfer *transfer = &step->transfer;
    bool put = step->kind == FERRY_STEP_PUT;
    size_t bytes;
    struct symmetric remote;
    *work = (struct stream_work){0};
    enum status status = check_target(call, transfer->pe)
                             ?: check_bytes(call, transfer->count, transfer->width, &bytes);
    if (status || !bytes)
        return status;
    status =
        check_sides(call, put, transfer, put ? transfer->dest : transfer->source, bytes, &remote);
    if (!status)
        *work = choose_way(step, remote, bytes);
    return status;
}

IMPL void contiguous(void *dest, const void *source, size_t count, int pe, shmemx_stream_t stream,
                     enum ferry_step_kind kind, uint32_t width, bool blocking, const char *call)
{
    struct ferry_step step = {kind,
                              .transfer = {dest, source, count, width, pe, .blocking = blocking}};
    struct stream_work work;
    if (entry_result(plan_contiguous(call, &step, &work)) || !count)
        return;
    work.nonblocking = !blocking;
    entry_result(stream_queue_shared(call, stream, &step, work));
}

IMPL void put_signal(struct ferry_transfer transfer, shmemx_stream_t stream, const char *call)
{
    struct ferry_step data = {FERRY_STEP_PUT, .transfer = transfer};
    struct stream_work work;
    if (entry_result(plan_contiguous(call, &data, &work) ?: check_words(call, transfer.signal, sizeof(uint64_t), 1) ?: check_signal_op(call, transfer.signal_op)))
        return;
    stream_group_start();
    // Several blocks move long data, and the last of them signals. A signal follows earlier stores
    // by itself, but it needs a fence to follow earlier commands.
    if (work.bytes > FERRY_ONE_BLOCK_BYTES) {
        stream_queue_shared(call, stream, &data, work);
        if (work.waits)
            stream_queue(call, stream, &(struct ferry_step){.kind = FERRY_STEP_FENCE});
        transfer.count = 0;
    }
    stream_queue(call, stream, &(struct ferry_step){FERRY_STEP_PUT_SIGNAL, .transfer = transfer});
    entry_result(stream_group_end(call));
}

static enum status check_strided(const char *call, bool put, const struct ferry_transfer *transfer,
                                 struct symmetric *remote)
{
    assert(transfer->count > 0);
    ptrdiff_t stride = put ? transfer->dest_stride : transfer->source_stride;
    size_t reach, bytes;
    enum status status =
        check_bytes(call, transfer->count - 1, stride < 0 ? -(size_t)stride : (size_t)stride,
                    &reach)
            ?: check_bytes(call, reach + (reach < SIZE_MAX), transfer->width, &bytes);
    if (status)
        return status;
    uintptr_t first = (uintptr_t)(put ? transfer->dest : transfer->source);
    uintptr_t lowest = first - (stride < 0 ? reach * transfer->width : 0);
    return check_sides(call, put, transfer, (const void *)lowest, bytes, remote);
}

IMPL void strided(struct ferry_transfer transfer, shmemx_stream_t stream, enum ferry_step_kind kind,
                  const char *call)
{
    if (entry_result(check_target(call, transfer.pe)) || !transfer.count)
        return;
    struct symmetric remote;
    struct stream_work work = {0};
    if (entry_result(check_strided(call, kind == FERRY_STEP_PUT_STRIDED, &transfer, &remote)
                         ?: check_bytes(call, transfer.count, STRIDED_ELEMENT_BYTES, &work.bytes)))
        return;
    work.waits = !gpu_view_address(remote, transfer.pe);
    entry_result(
        stream_queue_shared(call, stream, &(struct ferry_step){kind, .transfer = transfer}, work));
}

IMPL void put_value(void *dest, uint64_t bits, int pe, shmemx_stream_t stream, uint32_t width,
                    const char *call)
{
    const struct ferry_step step = {
        FERRY_STEP_PUT_VALUE, .transfer = {.dest = dest, .width = width, .pe = pe, .value = bits}};
    entry_result(check_target(call, pe) ?: check_words(call, dest, width, 1) ?: stream_queue(call, stream, &step));
}

IMPL void await(struct ferry_wait wait, bool has_values, shmemx_stream_t stream, const char *call)
{
    if (entry_result(stream_check(call) ?: check_comparison(call, wait.cmp)) || !wait.count)
        return;
    enum status status = check_words(call, wait.words, wait.width, wait.count);
    if (!status && wait.status)
        status = stream_check_local(call, "status", wait.status);
    if (!status && has_values)
        status = stream_check_local(call, "cmp_values", wait.values);
    entry_result(
        status ?: stream_queue(call, stream, &(struct ferry_step){FERRY_STEP_WAIT, .wait = wait}));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define ON_STREAM(name, ...) EXPORT void shmemx_##name##_on_stream(__VA_ARGS__, shmemx_stream_t stream)

#define DEFINE_FORM(BEFORE, AFTER, T, width, NBI, blocking)                                        \
    ON_STREAM(BEFORE##put##AFTER##NBI, T *dest, const T *source, size_t nelems, int pe)            \
        { contiguous(dest, source, nelems, pe, stream, FERRY_STEP_PUT, width, blocking, __func__); }\
    ON_STREAM(BEFORE##get##AFTER##NBI, T *dest, const T *source, size_t nelems, int pe)            \
        { contiguous(dest, source, nelems, pe, stream, FERRY_STEP_GET, width, blocking, __func__); }\
    ON_STREAM(BEFORE##put##AFTER##_signal##NBI, T *dest, const T *source, size_t nelems,           \
              uint64_t *sig_addr, uint64_t signal, int sig_op, int pe)                             \
        { put_signal((struct ferry_transfer){dest, source, nelems, width, pe, blocking,            \
                                             SIGNAL(sig_op)}, stream, __func__); }
#define SIGNAL(op) .signal = sig_addr, .value = signal, .signal_op = op
#define DEFINE_CONTIGUOUS(BEFORE, AFTER, T, width)                                                 \
    DEFINE_FORM(BEFORE, AFTER, T, width, , true) DEFINE_FORM(BEFORE, AFTER, T, width, _nbi, false)

#define DEFINE_STRIDED(name, kind, T, width)                                                       \
    ON_STREAM(name, T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, size_t nelems, int pe) \
        { strided((struct ferry_transfer){dest, source, nelems, width, pe, .dest_stride = dst,     \
                                          .source_stride = sst}, stream, kind, __func__); }
#define DEFINE_ELEMENTS(BEFORE, AFTER, T, width)                                                   \
    DEFINE_CONTIGUOUS(BEFORE, AFTER, T, width)                                                     \
    DEFINE_STRIDED(BEFORE##iput##AFTER, FERRY_STEP_PUT_STRIDED, T, width)                          \
    DEFINE_STRIDED(BEFORE##iget##AFTER, FERRY_STEP_GET_STRIDED, T, width)

#define DEFINE_TYPED(N, T, unused)                                                                 \
    DEFINE_ELEMENTS(N##_, , T, sizeof(T))                                                          \
    ON_STREAM(N##_p, T *dest, T value, int pe)                                                     \
        { put_value(dest, BITS_OF(value), pe, stream, sizeof(T), __func__); }
#define DEFINE_SIZED(bits, unused) DEFINE_ELEMENTS(, bits, void, (bits) / 8)

#define WAIT(T, first, n, ...)                                                                     \
    (struct ferry_wait){first, n, sizeof(T), (T)-1 < (T)1, .cmp = cmp, __VA_ARGS__}
#define DEFINE_WAITS(N, T, unused)                                                                 \
    ON_STREAM(N##_wait_until, T *ivar, int cmp, T cmp_value)                                       \
        { await(WAIT(T, ivar, 1, .value = BITS_OF(cmp_value)), false, stream, __func__); }         \
    ON_STREAM(N##_wait_until_all, T *ivars, size_t nelems, const int *status, int cmp, T cmp_value)\
        { await(WAIT(T, ivars, nelems, .status = status, .value = BITS_OF(cmp_value)), false,      \
                stream, __func__); }                                                               \
    ON_STREAM(N##_wait_until_all_vector, T *ivars, size_t nelems, const int *status, int cmp,      \
              const T *cmp_values)                                                                 \
        { await(WAIT(T, ivars, nelems, .status = status, .values = cmp_values), true, stream,      \
                __func__); }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_CONTIGUOUS(, mem, void, 1)
FERRY_DEVICE_RMA_TYPES(DEFINE_TYPED, )
FERRY_RMA_SIZES(DEFINE_SIZED, )
FERRY_WAIT_TYPES(DEFINE_WAITS, )

ON_STREAM(signal_set, uint64_t *sig_addr, uint64_t signal, int pe)
    { put_signal((struct ferry_transfer){.pe = pe, SIGNAL(SHMEM_SIGNAL_SET)}, stream, __func__); }
ON_STREAM(signal_add, uint64_t *sig_addr, uint64_t signal, int pe)
    { put_signal((struct ferry_transfer){.pe = pe, SIGNAL(SHMEM_SIGNAL_ADD)}, stream, __func__); }
ON_STREAM(signal_wait_until, uint64_t *sig_addr, int cmp, uint64_t cmp_value)
    { await(WAIT(uint64_t, sig_addr, 1, .value = cmp_value), false, stream, __func__); }
// clang-format on
