// What every kernel call starts with. A Call reads the library's state, checks arguments, and ends
// the job if one is bad. A Route is a Call to one PE, and finds out whether that PE is mapped. Both
// live in the registers of the calling thread.
#pragma once

#include <ferry/constants.h>
#include <ferry/device/group.cuh>

// The milliseconds that a Call's wait may last, or 0. Only the library's own kernels have a limit.
#ifndef FERRY_TIMEOUT_OF
#define FERRY_TIMEOUT_OF(call) 0u
#endif

namespace ferry_device
{

// The caller has claimed the report and filled in its values.
FERRY_DEVICE void publish_report(ferry_device_report *report, const char *call,
                                 ferry_device_cause cause)
{
    report->cause = cause;
    arch::note_thread(report);
    unsigned length = 0;
    FERRY_NO_UNROLL
    for (; call[length] && length < sizeof(report->call) - 1; length++)
        report->call[length] = call[length];
    report->call[length] = '\0';
    // Pairs with the proxy's acquire of `ready`, in src/gpu/kernels/reports.c.
    arch::fence_system();
    arch::store_relaxed(&report->ready, 1u);
}

// Pairs with the release in src/gpu/kernels/reports.c, which follows the engine's last access. The
// PTX runner cannot show that, as it never makes a store early.
FERRY_DEVICE uint32_t read_failure(const ferry_device_state &state)
{
    return arch::load_acquire(&state.mailbox->failure);
}

// Leaves a report, for which the proxy fails the job, and waits for that. Where the process goes
// on, the thread then ends, and the rest of its kernel runs without it. A trap would not do: it
// ruins the CUDA context, and the program could exit before the proxy has printed the cause.
[[noreturn]] FERRY_DEVICE_COLD void end_job(const ferry_device_state *state, const char *call,
                                            ferry_device_cause cause, uint64_t first,
                                            uint64_t second)
{
    if (arch::counter_claim(&state->claims->error)) {
        ferry_device_report *report = &state->mailbox->error;
        report->values[0] = first;
        report->values[1] = second;
        publish_report(report, call, cause);
    }
    while (!read_failure(*state))
        arch::pause(~0u);
    // No barrier may vouch for a collective in which this thread leaves its part undone.
    FERRY_NO_UNROLL
    for (uint32_t left = state->team_count;
         left-- && !arch::counter_load(&state->claims->teams_poisoned);)
        arch::counter_max(&state->barriers.begun[left], FERRY_BARRIER_FAILED);
    arch::store_relaxed(&state->claims->teams_poisoned, 1u);
    arch::exit_thread();
}

// A segment's index in the state: 0 is the heap, and registered buffers follow.
using SegmentIndex = uint32_t;
constexpr SegmentIndex no_segment = ~0u;

// A symmetric address that has been checked.
struct Target {
    SegmentIndex index;
    const char *address;

    FERRY_DEVICE Target plus(size_t bytes) const
    {
        return {index, address + bytes};
    }
};

FERRY_DEVICE bool holds(const char *base, uint64_t extent, const void *address, size_t bytes)
{
    uint64_t offset = (uintptr_t)address - (uintptr_t)base;
    return (offset < extent) & (bytes <= extent - offset);
}

// The entry that lists the PE, if any does.
FERRY_DEVICE const ferry_device_peer &entry_for(const ferry_device_state &state, uint32_t pe)
{
    return state.peers[pe % FERRY_DEVICE_PEERS];
}

// Where a kernel sees another PE's copy. A flag costs less to test than a null pointer.
template <class T> struct Shortcut {
    bool found;
    T *address;
};

// Bytes in `count` elements. An overflow gives a size that no segment holds.
FERRY_DEVICE size_t bytes_of(size_t count, size_t width)
{
    return count > ~(size_t)0 / width ? ~(size_t)0 : count * width;
}

// Call, Route and Ring hold only indices, and read addresses from the state each time that they
// need one. Such a read is cheap, whereas an address would take two registers across every wait.
class Call
{
  public:
    const char *name; // of the public call, for reports

    FERRY_DEVICE Call(const ferry_device_state *of_file, const char *called)
        : Call(of_file, called, Unchecked())
    {
        // Checked here and not in end_job, where a nested call would cost every kernel two
        // registers.
        if (__builtin_expect(!arch::is_uploaded(file_state), 0))
            arch::fail_unstarted(name);
    }

    FERRY_DEVICE const ferry_device_state &state() const
    {
        return *arch::opaque_state(file_state);
    }

    // For a fast path, whose loads the compiler may share between calls.
    FERRY_DEVICE const ferry_device_state &hoistable_state() const
    {
        return *arch::typed_state(file_state);
    }

    // For the fields that change, which may be out of date in the file's copy.
    FERRY_DEVICE const ferry_device_state &original() const
    {
        return *arch::opaque_global(file_state->original);
    }

    // For the slow part of a wait. It reads the host's copy in device memory, which spares the bus.
    FERRY_DEVICE bool job_has_failed() const
    {
        if constexpr (arch::threads_take_turns)
            return read_failure(state());
        return arch::counter_load(&state().claims->failure);
    }

    // Follows failed poll number `round` of a wait. Returns false if the wait has to give up. CUDA
    // may hold up the host's copy behind a kernel, so every few seconds this makes its own.
    FERRY_DEVICE bool pause(unsigned round) const
    {
        constexpr unsigned rounds_per_copy = 1u << 22;
        arch::pause(round);
        if ((round + 1) % arch::rounds_per_look)
            return true;
        if ((round + 1) % rounds_per_copy == 0 && read_failure(state()))
            arch::store_relaxed(&state().claims->failure, 1u);
        return !job_has_failed();
    }

    // Ends the job unless the condition holds. ferry_device_cause says what the two values are.
    FERRY_DEVICE void require(bool condition, ferry_device_cause cause, uint64_t first = 0,
                              uint64_t second = 0) const
    {
        if (__builtin_expect(!condition, 0))
            end_job(file_state->original, name, cause, first, second);
    }

    FERRY_DEVICE void require_aligned(const void *address, size_t width) const
    {
        require((uintptr_t)address % width == 0, FERRY_DEVICE_MISALIGNED, (uintptr_t)address,
                width);
    }

    // One field of a segment. A reference to the whole would make the heap's loads generic ones.
    template <class T>
    FERRY_DEVICE T segment(SegmentIndex index, T ferry_device_segment::*field) const
    {
        if (__builtin_expect(index == 0, 1))
            return state().heap.*field;
        return arch::opaque_global(state().registered)[arch::opaque(index) - 1].*field;
    }

    // The segment with `flag` that holds the whole range, or no_segment.
    FERRY_DEVICE SegmentIndex find(const void *address, size_t bytes, uint32_t flag) const
    {
        const ferry_device_state &all = state();
        if (__builtin_expect(holds(all.heap.start, all.heap.extent, address, bytes), 1) ||
            holds(all.heap.start, original().heap.extent, address, bytes))
            return flag == FERRY_SEGMENT_SYMMETRIC || (all.heap.flags & flag) ? 0 : no_segment;
        FERRY_NO_UNROLL
        for (uint32_t i = 0; i < original().registered_count; i++) {
            const ferry_device_segment &buffer = all.registered[i];
            if ((buffer.flags & flag) && holds(buffer.start, buffer.extent, address, bytes))
                return i + 1;
        }
        return no_segment;
    }

    // Ends the job unless the whole range is symmetric.
    FERRY_DEVICE Target locate(const void *address, size_t bytes) const
    {
        SegmentIndex index = find(address, bytes, FERRY_SEGMENT_SYMMETRIC);
        require(index != no_segment, FERRY_DEVICE_NOT_SYMMETRIC, (uintptr_t)address, bytes);
        return {index, static_cast<const char *>(address)};
    }

    // The same for `count` elements, which also have to be aligned.
    FERRY_DEVICE Target locate_words(const void *address, size_t width, size_t count = 1) const
    {
        Target target = locate(address, bytes_of(count, width));
        require_aligned(address, width);
        return target;
    }

    FERRY_DEVICE bool maps_heap_of(uint32_t pe) const
    {
        return state().has_unlisted_peers ? state().heap.mapped[pe] != nullptr
                                          : entry_for(state(), pe).pe == pe;
    }

    FERRY_DEVICE const ferry_device_context &context(uint32_t index) const
    {
        return index == 0 ? state().default_context : state().contexts[index];
    }

    // This and team_index end the job for a bad handle. ferry/device_state.h gives the encodings.
    FERRY_DEVICE uint32_t context_index(const void *handle) const
    {
        if (handle == SHMEM_DEVICE_CTX_DEFAULT)
            return 0;
        uint32_t index = (uint32_t)((uintptr_t)handle / 2 % FERRY_DEVICE_CONTEXTS);
        require(state().contexts[index].handle == handle, FERRY_DEVICE_BAD_CONTEXT,
                (uintptr_t)handle);
        return index;
    }

    FERRY_DEVICE uint32_t team_index(const void *handle) const
    {
        uintptr_t bits = (uintptr_t)handle;
        uint32_t index = bits <= FERRY_PREDEFINED_TEAMS
                             ? (uint32_t)bits - 1
                             : (uint32_t)bits % (1u << FERRY_TEAM_SERIAL_SHIFT) / 2;
        require(bits - 1 < FERRY_LASTING_TEAMS ||
                    (index < state().team_count && state().teams[index].handle == handle),
                FERRY_DEVICE_BAD_TEAM, bits);
        return index;
    }

    FERRY_DEVICE const ferry_device_team &team(const void *handle) const
    {
        return state().teams[team_index(handle)];
    }

    FERRY_DEVICE void require_member(const ferry_device_team &team, int member) const
    {
        require((uint32_t)member < (uint32_t)team.size, FERRY_DEVICE_BAD_PE,
                (uint64_t)(int64_t)member, (uint64_t)team.size);
    }

  protected:
    struct Unchecked {
    };

    FERRY_DEVICE Call(const ferry_device_state *of_file, const char *called, Unchecked)
        : name(called), file_state(of_file)
    {
    }

  private:
    const ferry_device_state *file_state;
};

// A call to one PE, on one context. `member` is the PE's number in the context's team.
struct Route : Call {
    uint32_t ctx; // the context's index
    uint32_t pe;  // in the job's numbering

    FERRY_DEVICE Route(const Call &call, const void *handle, int member)
        : Call(call), ctx(context_index(handle)), pe((uint32_t)member)
    {
        const ferry_device_team &team = context(ctx).team;
        require_member(team, member);
        if (ctx != 0)
            pe = (uint32_t)team.pes[member];
    }

    // On the default context. A PE that is in range shows that the file has its state, so one test
    // serves for both.
    FERRY_DEVICE Route(const ferry_device_state *of_file, const char *called, int member)
        : Call(of_file, called, Unchecked()), ctx(0), pe((uint32_t)member)
    {
        if (__builtin_expect(pe >= arch::pes_in(of_file), 0))
            Call(of_file, called)
                .require(false, FERRY_DEVICE_BAD_PE, (uint64_t)(int64_t)member,
                         arch::pes_in(of_file));
    }

    // Where this kernel sees the PE's copy, or nullptr if the PE is not mapped.
    template <class T = char> FERRY_DEVICE T *direct(Target target) const
    {
        if (__builtin_expect(target.index == 0 && !state().has_unlisted_peers, 1)) {
            const ferry_device_peer &peer = entry_for(state(), arch::opaque(pe));
            uintptr_t address = (uintptr_t)target.address + peer.distance;
            return peer.pe == pe ? reinterpret_cast<T *>(address) : nullptr;
        }
        char *base = segment(target.index, &ferry_device_segment::mapped)[arch::opaque(pe)];
        return base ? reinterpret_cast<T *>(base + offset_of(target)) : nullptr;
    }

    // The same, but nullptr too where the word's atomics have to go through a proxy.
    template <class T> FERRY_DEVICE T *direct_atomic(Target target) const
    {
        uint32_t flags = segment(target.index, &ferry_device_segment::flags);
        return flags & FERRY_SEGMENT_DIRECT_ATOMICS ? direct<T>(target) : nullptr;
    }

    // Does locate and then direct, for a target whose index is 0 so far. For a mapped PE's heap
    // that takes one branch, and no load beyond the file's state.
    // Out of line, GCC 12 would take the address for a dangling pointer to the result itself.
    __attribute__((always_inline)) FERRY_DEVICE Shortcut<char> reach(Target &target,
                                                                     size_t bytes) const
    {
        const ferry_device_segment &heap = hoistable_state().heap;
        Shortcut<char> quick =
            shortcut<char>(target.address, holds(heap.start, heap.extent, target.address, bytes));
        if (__builtin_expect(quick.found, 1))
            return quick;
        target = locate(target.address, bytes);
        char *address = direct(target);
        return {address != nullptr, address};
    }

    // Only that fast path, for an aligned word in a heap that has `flags`. If it is not `found`,
    // the caller goes on to locate_words.
    template <class T>
    FERRY_DEVICE Shortcut<T> word_in_heap(const void *address, uint32_t flags = 0) const
    {
        return shortcut<T>(address, heap_holds<T>(address) &
                                        ((hoistable_state().heap.flags & flags) == flags));
    }

    // Whether the same tests show that the word is in the heap of a PE that is not mapped.
    template <class T> FERRY_DEVICE bool is_far_word(const void *address) const
    {
        const ferry_device_state &all = hoistable_state();
        return heap_holds<T>(address) & (entry_for(all, pe).pe != pe) & !all.has_unlisted_peers;
    }

    FERRY_DEVICE ferry_command command(ferry_opcode opcode, Target target, uint64_t a,
                                       uint64_t b = 0) const
    {
        uint32_t id = segment(target.index, &ferry_device_segment::id);
        return {(uint32_t)opcode, 0, 0, 0, id, pe, offset_of(target), a, b};
    }

  private:
    // The extent is whole pages, so it holds all of an aligned word or none.
    template <class T> FERRY_DEVICE bool heap_holds(const void *word) const
    {
        const ferry_device_segment &heap = hoistable_state().heap;
        return ((uintptr_t)word - (uintptr_t)heap.start < heap.extent) &
               ((uintptr_t)word % sizeof(T) == 0);
    }

    template <class T> FERRY_DEVICE Shortcut<T> shortcut(const void *address, bool fits) const
    {
        const ferry_device_peer &peer = entry_for(hoistable_state(), pe);
        // Opaque, so that it is loaded with the rest, and not after the caller's branch.
        uint64_t distance = arch::opaque(peer.distance);
        return {(bool)(fits & (peer.pe == pe)),
                reinterpret_cast<T *>((uintptr_t)address + distance)};
    }

    FERRY_DEVICE uint64_t offset_of(Target target) const
    {
        return (uint64_t)(target.address - segment(target.index, &ferry_device_segment::base));
    }
};

} // namespace ferry_device

// The Call of the public function that it stands in. Those are static, because the file's state is.
#define FERRY_CALL ferry_device::Call(FERRY_FILE_STATE, __func__)
