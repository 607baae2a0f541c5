// A call in progress: how it checks its arguments, and how it ends the job when they are bad.
#pragma once

#include <ferry/device/group.cuh>

namespace ferry_device
{

// The caller has claimed the report and filled in its values.
FERRY_DEVICE void post(ferry_device_report *report, const char *call, ferry_device_cause cause)
{
    report->cause = cause;
    report->block[0] = blockIdx.x;
    report->block[1] = blockIdx.y;
    report->block[2] = blockIdx.z;
    report->thread[0] = threadIdx.x;
    report->thread[1] = threadIdx.y;
    report->thread[2] = threadIdx.z;
    FERRY_KEEP_LOOP
    for (unsigned i = 0; call[i] && i < sizeof(report->call) - 1; i++)
        report->call[i] = call[i];
    // Pairs with the proxy's acquire of `ready`.
    arch::fence_system();
    arch::store_relaxed(&report->ready, 1u);
}

// Never traps: the program could see the failed launch and exit before the proxy has spoken.
[[noreturn]] FERRY_DEVICE_COLD void end_job(const ferry_device_state *state, const char *call,
                                            ferry_device_cause cause, uint64_t first,
                                            uint64_t second)
{
    if (!state)
        arch::fail_unstarted(call);
    if (arch::counter_claim(&state->claims->error)) {
        ferry_device_report *report = &state->mailbox->error;
        report->values[0] = first;
        report->values[1] = second;
        post(report, call, cause);
    }
    for (;;)
        arch::pause(~0u);
}

// A place in a segment, on some PE.
struct Target {
    uint64_t offset;
    char *direct; // where this kernel sees it, or nullptr
    uint32_t segment;
    uint32_t flags;

    FERRY_DEVICE Target plus(size_t bytes) const
    {
        return {offset + bytes, direct ? direct + bytes : nullptr, segment, flags};
    }

    FERRY_DEVICE bool direct_atomics() const
    {
        return direct && (flags & FERRY_SEGMENT_DIRECT_ATOMICS);
    }
};

FERRY_DEVICE bool holds(const ferry_device_segment &segment, const void *address, size_t bytes)
{
    uint64_t offset = (uintptr_t)address - (uintptr_t)segment.base;
    return offset < segment.extent && bytes <= segment.extent - offset;
}

// Bytes in `count` elements. An overflow gives a size that no segment holds.
FERRY_DEVICE size_t bytes_of(size_t count, size_t element)
{
    return count > ~(size_t)0 / element ? ~(size_t)0 : count * element;
}

// The entry of `contexts` or `teams` that a handle names. A host handle gives one past any table.
FERRY_DEVICE uintptr_t handle_index(const void *handle)
{
    uintptr_t distance = (uintptr_t)handle - FERRY_DEVICE_HANDLE(0);
    return distance % 2 ? ~(uintptr_t)0 : distance / 2;
}

struct Call {
    const ferry_device_state *state;
    const char *name;

    FERRY_DEVICE Call(const ferry_device_state *of_file, const char *called)
        : state(of_file), name(called)
    {
        require(state != nullptr, FERRY_DEVICE_NOT_STARTED);
    }

    FERRY_DEVICE void require(bool condition, ferry_device_cause cause, uint64_t first = 0,
                              uint64_t second = 0) const
    {
        if (__builtin_expect(!condition, 0))
            end_job(state, name, cause, first, second);
    }

    FERRY_DEVICE void require_aligned(const void *address, size_t width) const
    {
        require((uintptr_t)address % width == 0, FERRY_DEVICE_MISALIGNED, (uintptr_t)address,
                width);
    }

    // The segment with `flag` that holds the whole range, or nullptr.
    FERRY_DEVICE const ferry_device_segment *find(const void *address, size_t bytes,
                                                  uint32_t flag) const
    {
        if (__builtin_expect(holds(state->heap, address, bytes), 1))
            return flag == FERRY_SEGMENT_SYMMETRIC || (state->heap.flags & flag) ? &state->heap
                                                                                 : nullptr;
        FERRY_KEEP_LOOP
        for (uint32_t i = 0; i < state->registered_count; i++) {
            const ferry_device_segment *segment = &state->registered[i];
            if ((segment->flags & flag) && holds(*segment, address, bytes))
                return segment;
        }
        return nullptr;
    }

    FERRY_DEVICE const ferry_device_segment &require_symmetric(const void *address,
                                                               size_t bytes) const
    {
        const ferry_device_segment *segment = find(address, bytes, FERRY_SEGMENT_SYMMETRIC);
        require(segment != nullptr, FERRY_DEVICE_NOT_SYMMETRIC, (uintptr_t)address, bytes);
        return *segment;
    }

    FERRY_DEVICE const ferry_device_context &context(const void *handle) const
    {
        uintptr_t index = handle_index(handle);
        if (index == 0)
            return state->default_context;
        require(index < state->context_count && state->contexts[index].rings,
                FERRY_DEVICE_BAD_CONTEXT, (uintptr_t)handle);
        return state->contexts[index];
    }

    FERRY_DEVICE uint32_t team_index(const void *handle) const
    {
        uintptr_t index = handle_index(handle);
        require(index == 0 || (index < state->team_count && state->teams[index].size),
                FERRY_DEVICE_BAD_TEAM, (uintptr_t)handle);
        return (uint32_t)index;
    }
};

// A call that is aimed at one PE, on one context.
struct Route : Call {
    const ferry_device_context *via;
    uint32_t pe; // in the job's numbering

    FERRY_DEVICE Route(const Call &call, const void *handle, int member)
        : Call(call), via(&context(handle)), pe((uint32_t)member)
    {
        const ferry_device_team &team = via->team;
        require(pe < (uint32_t)team.size, FERRY_DEVICE_BAD_PE, (uint64_t)(int64_t)member,
                (uint64_t)team.size);
        if (handle_index(handle) != 0)
            pe = (uint32_t)(team.start + member * team.stride);
    }

    FERRY_DEVICE Target locate(const void *address, size_t bytes) const
    {
        const ferry_device_segment &segment = require_symmetric(address, bytes);
        uint64_t offset = (uintptr_t)address - (uintptr_t)segment.base;
        char *base = segment.mapped[pe];
        return {offset, base ? base + offset : nullptr, segment.id, segment.flags};
    }

    FERRY_DEVICE Target locate_word(const void *address, size_t width) const
    {
        Target target = locate(address, width);
        require_aligned(address, width);
        return target;
    }
};

} // namespace ferry_device

// For the public functions, which are static because this pointer is.
#define FERRY_CALL ferry_device::Call(ferry_device_state_pointer, __func__)
