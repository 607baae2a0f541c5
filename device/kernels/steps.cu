// The kernel behind every call on a stream, in the four forms of step.h. It runs a batch's steps
// in order. src/driver/step_kernel.c launches it.
#include "step.h"

// Every Call here is named by its launch's `call`, which so leads to the timeout with no register.
#define FERRY_TIMEOUT_OF(of)                                                                       \
    reinterpret_cast<const ferry_launch *>((of).name - offsetof(ferry_launch, call))->timeout_ms

#include <shmemg.h>

#include "bulk_copy.cuh"
#include "grid.cuh"
#include "messages.cuh"
#include "staged.cuh"

static_assert(sizeof(ferry_batch) <= 4096, "the most that every driver takes as parameters");

using namespace ferry_device;

namespace
{

FERRY_DEVICE Route route_of(const Call &call, const ferry_transfer &transfer)
{
    return Route(call, SHMEM_DEVICE_CTX_DEFAULT, transfer.pe);
}

// The steps are out of line. nvcc compiles that faster than one large function, and the loop over
// them keeps fewer values in registers.

template <bool Put, bool Blocking>
FERRY_DEVICE_NOINLINE void move_contiguous(Call call, const ferry_transfer &transfer, Share share)
{
    Range part = part_of(transfer.count * transfer.width, share);
    char *dest = static_cast<char *>(transfer.dest) + part.at;
    const char *source = static_cast<const char *>(transfer.source) + part.at;
    if constexpr (Put)
        put<Block, Blocking>(route_of(call, transfer), dest, source, part.bytes);
    else
        get<Block, Blocking>(route_of(call, transfer), dest, source, part.bytes);
}

template <bool Put>
FERRY_DEVICE_NOINLINE void move_strided(Call call, const ferry_transfer &transfer, Share share)
{
    auto [first, count] = part_of(transfer.count, share);
    auto skipped = (ptrdiff_t)(first * transfer.width);
    char *dest = static_cast<char *>(transfer.dest) + skipped * transfer.dest_stride;
    const char *source =
        static_cast<const char *>(transfer.source) + skipped * transfer.source_stride;
    if constexpr (Put)
        put_strided<Block>(route_of(call, transfer), dest, source, transfer.dest_stride,
                           transfer.source_stride, count, transfer.width);
    else
        get_strided<Block>(route_of(call, transfer), dest, source, transfer.dest_stride,
                           transfer.source_stride, count, transfer.width);
}

FERRY_DEVICE_NOINLINE void put_value(Call call, const ferry_transfer &transfer)
{
    const Route route = route_of(call, transfer);
    void *direct = route.direct(route.locate(transfer.dest, transfer.width));
    // The target may be waiting for the word, so it must not tear.
    if (!direct || transfer.width == 1)
        put_element(route, transfer.dest, transfer.value, transfer.width);
    else if (transfer.width == 2)
        arch::store_relaxed(static_cast<uint16_t *>(direct), (uint16_t)transfer.value);
    else if (transfer.width == 4)
        arch::store_relaxed(static_cast<uint32_t *>(direct), (uint32_t)transfer.value);
    else
        arch::store_relaxed(static_cast<uint64_t *>(direct), transfer.value);
}

template <bool Blocking>
FERRY_DEVICE_NOINLINE void put_and_signal(Call call, const ferry_transfer &transfer)
{
    put_signal<Block, Blocking>(route_of(call, transfer), transfer.dest, transfer.source,
                                transfer.count * transfer.width, transfer.signal, transfer.value,
                                transfer.signal_op);
}

// Gives a word's bits their sign, if the type has one.
FERRY_DEVICE uint64_t widen(const ferry_wait &wait, uint64_t bits)
{
    uint64_t sign = (uint64_t)wait.is_signed << (8 * wait.width - 1);
    return (bits ^ sign) - sign;
}

FERRY_DEVICE void await_word(const Call &call, const ferry_wait &wait, const void *word,
                             uint64_t wanted)
{
    // With their sign bits flipped, signed numbers compare as unsigned ones do.
    uint64_t flip = (uint64_t)wait.is_signed << 63;
    StallTimer timer;
    FERRY_NO_UNROLL
    for (;;) {
        uint64_t value =
            widen(wait, wait.width == 8   ? observe(static_cast<const uint64_t *>(word))
                        : wait.width == 4 ? observe(static_cast<const uint32_t *>(word))
                                          : observe(static_cast<const uint16_t *>(word)));
        if (satisfies(value ^ flip, wait.cmp, wanted ^ flip) ||
            !timer.pause(call, FERRY_DEVICE_STALLED_WAIT, (uintptr_t)word, value, wanted,
                         (uint64_t)wait.cmp))
            return;
    }
}

FERRY_DEVICE_NOINLINE void await(Call call, const ferry_wait &wait)
{
    const char *values = static_cast<const char *>(wait.values);
    FERRY_NO_UNROLL
    for (size_t i = Block::rank(); i < wait.count; i += Block::size()) {
        size_t at = i * wait.width;
        if (!wait.status || !wait.status[i])
            await_word(call, wait, static_cast<const char *>(wait.words) + at,
                       widen(wait, values ? load_element(values + at, wait.width) : wait.value));
    }
    flush_if_needed<Block>(call);
}

FERRY_DEVICE_NOINLINE void order(Call call, ferry_step_kind kind, const void *team)
{
    if (kind == FERRY_STEP_FENCE)
        fence<Block>(call, SHMEM_DEVICE_CTX_DEFAULT);
    else if (kind == FERRY_STEP_QUIET)
        quiet<Block>(call, SHMEM_DEVICE_CTX_DEFAULT);
    else
        barrier<Block, false>(call, team);
}

// Returns what a step of either kind of copy asks for.
FERRY_DEVICE ferry_copy_command begin_copy(const ferry_launch &launch, const ferry_step &step,
                                           Share share)
{
    if (step.kind == FERRY_STEP_LONG_COPY)
        return launch.pause->copy;
    const ferry_transfer &transfer = step.transfer;
    // A collective completes earlier puts, and pairs as a quiet does. They are all direct stores
    // here, and the PTX runner cannot show it, as those of earlier launches have arrived.
    if (transfer.team && Block::is_leader() && !share.rank)
        arch::fence_sequential();
    return {transfer.dest, transfer.source, transfer.count * transfer.width};
}

// Runs any step but a message or a staged one.
FERRY_DEVICE void run(const Call &call, const ferry_launch &launch, const ferry_step &step,
                      Share share)
{
    const ferry_transfer &transfer = step.transfer;
    switch (step.kind) {
    case FERRY_STEP_COPY:
    case FERRY_STEP_LONG_COPY:
        return copy_part(begin_copy(launch, step, share), share);
    case FERRY_STEP_PUT:
        return transfer.blocking ? move_contiguous<true, true>(call, transfer, share)
                                 : move_contiguous<true, false>(call, transfer, share);
    case FERRY_STEP_GET:
        return transfer.blocking ? move_contiguous<false, true>(call, transfer, share)
                                 : move_contiguous<false, false>(call, transfer, share);
    case FERRY_STEP_PUT_STRIDED:
        return move_strided<true>(call, transfer, share);
    case FERRY_STEP_GET_STRIDED:
        return move_strided<false>(call, transfer, share);
    case FERRY_STEP_PUT_VALUE:
        return Block::is_leader() ? put_value(call, transfer) : void();
    case FERRY_STEP_PUT_SIGNAL:
        return transfer.blocking ? put_and_signal<true>(call, transfer)
                                 : put_and_signal<false>(call, transfer);
    case FERRY_STEP_WAIT:
        return await(call, step.wait);
    case FERRY_STEP_FENCE:
    case FERRY_STEP_QUIET:
    case FERRY_STEP_SYNC:
        return order(call, step.kind, step.collective.team);
    case FERRY_STEP_BARRIER:
        return barrier_noinline<Block>(call, step.collective.team);
    case FERRY_STEP_ENTER:
        return collective_enter<Block>(call, step.collective);
    case FERRY_STEP_MOVE:
        return collective_move<Block>(call, step.collective, share.rank, share.size);
    case FERRY_STEP_LEAVE:
        return collective_leave<Block>(call, step.collective);
    case FERRY_STEP_LIST:
    case FERRY_STEP_OPEN_STAGED:
    case FERRY_STEP_STAGED:
    case FERRY_STEP_MESSAGE:
        return;
    }
}

// Runs step `index` with the messages next to it, if it is one. Returns the index of the next step.
FERRY_DEVICE unsigned run_next(const ferry_launch &launch, const ferry_step *steps, unsigned index)
{
    const Call call(FERRY_FILE_STATE, launch.call);
    bool shared = index >= launch.shared_from && index < launch.shared_to;
    unsigned end = index + 1;
    if (steps[index].kind != FERRY_STEP_MESSAGE) {
        // The block that gets the first part rotates, so that small transfers spread out.
        run(call, launch, steps[index],
            shared ? Share{(blockIdx.x + index) % gridDim.x, gridDim.x} : Share{0, 1});
        return end;
    }
    FERRY_NO_UNROLL
    while (end < launch.count && steps[end].kind == FERRY_STEP_MESSAGE)
        end++;
    exchange_messages(call, launch, &steps[index], end - index, shared && launch.resumes,
                      shared && launch.pauses);
    return end;
}

// The same for a batch of staged steps.
FERRY_DEVICE unsigned run_next_staged(const ferry_launch &launch, const ferry_step *steps,
                                      unsigned index)
{
    const Call call(FERRY_FILE_STATE, launch.call);
    const ferry_step &step = steps[index];
    bool shared = index >= launch.shared_from && index < launch.shared_to;
    if (step.kind == FERRY_STEP_LIST)
        store_list(step.list);
    else if (step.kind == FERRY_STEP_OPEN_STAGED)
        open_staged(call, step.staged);
    else
        run_staged(call, step.staged, shared ? gridDim.x : 1);
    return index + 1;
}

template <bool Staged = false>
FERRY_DEVICE void run_batch(const ferry_launch &launch, const ferry_step *steps)
{
    bool opens = launch.phase && launch.shared_from
                     ? starts_first(Call(FERRY_FILE_STATE, launch.call), launch.phase)
                     : !launch.resumes;
    FERRY_NO_UNROLL
    for (unsigned index = opens ? 0 : launch.shared_from; index < launch.count;) {
        index = Staged ? run_next_staged(launch, steps, index) : run_next(launch, steps, index);
        // A barrier. If a mistake has ended the leader, later steps would get stale values from it.
        if (!Block::leader_says(true))
            return;
        if (launch.phase && index == launch.shared_from)
            open_grid(launch.phase);
        if (launch.phase && index == launch.shared_to && !finishes_last(launch.phase))
            return;
    }
}

} // namespace

extern "C" __global__ void __launch_bounds__(FERRY_STEPS_THREADS, 2)
    ferry_run_steps(const __grid_constant__ ferry_batch batch)
{
    run_batch(batch.launch, batch.steps);
}

extern "C" __global__ void __launch_bounds__(FERRY_STEPS_THREADS, 2)
    ferry_run_few_steps(const __grid_constant__ ferry_short_batch batch)
{
    run_batch(batch.launch, batch.steps);
}

extern "C" __global__ void __launch_bounds__(FERRY_STEPS_THREADS, 2)
    ferry_run_staged(const __grid_constant__ ferry_staged_batch batch)
{
    run_batch<true>(batch.launch, batch.steps);
}

extern "C" __global__ void ferry_run_copy(const __grid_constant__ ferry_short_batch batch)
{
    const Share share = {blockIdx.x, gridDim.x};
    copy_part_inline<8>(begin_copy(batch.launch, batch.steps[0], share), share);
}

#ifdef __FERRY_CPU__
extern "C" __attribute__((visibility("default"))) ferry_steps_launcher ferry_launch_steps;

const char *ferry_launch_steps(const ferry_batch *batch, unsigned blocks, unsigned threads,
                               cudaStream_t stream)
{
    void *arguments[] = {const_cast<ferry_batch *>(batch)};
    cudaError_t error =
        ferry_step_is_staged(batch->steps)
            ? cudaLaunchKernel(ferry_run_staged, blocks, threads, arguments, 0, stream)
        : batch->launch.count <= FERRY_SHORT_BATCH_STEPS
            ? cudaLaunchKernel(ferry_run_few_steps, blocks, threads, arguments, 0, stream)
            : cudaLaunchKernel(ferry_run_steps, blocks, threads, arguments, 0, stream);
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}
#endif
