#include "memory.h"

#include <algorithm>
#include <atomic>

#include "block.h"
#include "lanewise.h"

namespace ferry_ptx
{

using machine::Extent;

constexpr size_t MOST_EXTENTS = 64;

void Extents::use_gpu(int number)
{
    if (std::exchange(gpu, number) != number)
        generation = ~machine::generation();
}

const Extent *Extents::find(uint64_t address, size_t hint)
{
    if (uint64_t now = machine::generation(); now != generation) {
        generation = now;
        by_hint = {};
        all.clear();
    }
    auto holds = [&](const Extent &extent) { return address - extent.start < extent.bytes; };
    Extent &hinted = by_hint[hint % by_hint.size()];
    if (holds(hinted))
        return &hinted;
    if (auto known = std::find_if(all.begin(), all.end(), holds); known != all.end())
        return &(hinted = *known);
    std::optional<Extent> found = machine::extent_at(address, gpu);
    if (!found)
        return nullptr;
    if (all.size() == MOST_EXTENTS)
        all.clear();
    return &(hinted = all.emplace_back(*found));
}

namespace
{

// One instruction's access.
struct Access {
    Warp &warp;
    const Instruction &instruction;
    Space space;
    size_t bytes;
    Use use;

    [[noreturn]] void fail(unsigned lane, uint64_t address, const std::string &cause) const
    {
        static const char *const verbs[] = {"a load", "a store", "an atomic"};
        warp.fail(instruction, lane,
                  verbs[int(use)] + (" of " + std::to_string(bytes)) + " bytes at " +
                      hexadecimal(address) + " " + cause);
    }

    // The memory around a generic address, with its start as a generic address too. Of local
    // memory, that of lane 0.
    Extent extent_around(uint64_t address, Space where) const
    {
        Block &block = *warp.block;
        uint64_t window = window_of(where);
        if (where == Space::SHARED)
            return {window, block.shared.size(), block.shared.data()};
        if (where == Space::LOCAL)
            return {window, warp.stack_bytes, warp.stack_of(0)};
        if (where == Space::PARAMETER)
            return {window, block.launch().kernel.parameter_bytes,
                    const_cast<char *>(block.launch().parameters)};
        size_t hint = reinterpret_cast<uintptr_t>(&instruction) / sizeof(instruction);
        const Extent *found = block.extents.find(address - window, hint);
        Extent extent = found ? *found : Extent();
        extent.start += window;
        return extent;
    }

    [[noreturn]] void fail_outside(unsigned lane, uint64_t address, Space where,
                                   const Extent &extent) const
    {
        std::string size = std::to_string(extent.bytes) + " bytes";
        address -= window_of(where);
        if (where == Space::SHARED)
            fail(lane, address, "lies past the block's " + size + " of shared memory");
        if (where == Space::LOCAL)
            fail(lane, address, "lies past the thread's " + size + " of local memory");
        if (where == Space::PARAMETER)
            fail(lane, address, "lies past the kernel's " + size + " of parameters");
        if (extent.bytes)
            fail(lane, address, "runs past the end of an allocation of " + size);
        fail(lane, address,
             address < 4096 ? "follows a null pointer"
                            : "is in no memory that a kernel can use: it is pageable host memory, "
                              "lies past an allocation, or has been freed");
    }

    void check_use(unsigned lane, uint64_t address, Space where, const Extent &extent) const
    {
        if (use != Use::READ && (where == Space::CONSTANT || where == Space::PARAMETER))
            fail(lane, address - window_of(where),
                 where == Space::CONSTANT ? "is in constant memory" : "is in a kernel's parameter");
        if (use == Use::UPDATE && where == Space::LOCAL)
            fail(lane, address - window_of(where), "is in local memory");
        if (use == Use::UPDATE && extent.refuses_atomics &&
            instruction.modifiers.order.scope == Scope::SYSTEM)
            fail(lane, address, "is in memory on which this GPU has no native atomics");
    }

    void count(Lanes lanes, Extent::Location location, bool &read_host) const
    {
        Counts &counts = warp.block->counts;
        if (location == Extent::Location::HOST && use != Use::WRITE &&
            !std::exchange(read_host, true))
            counts.host_reads++;
        if (use != Use::READ)
            (location == Extent::Location::HOST ? counts.host_bytes : counts.peer_bytes) +=
                bytes * __builtin_popcount(lanes);
    }
};

} // namespace

// Each iteration handles the lanes that lie in the same extent as the first. There is mostly one.
void locate(Warp &warp, const Instruction &instruction, Lanes lanes, const Register &base,
            Space space, int64_t offset, size_t bytes, Use use, Addresses &addresses)
{
    Access access{warp, instruction, space, bytes, use};
    uint64_t kept = space >= Space::SHARED ? UINT32_MAX : UINT64_MAX;
    auto generic = [&, window = window_of(space)](unsigned lane) {
        return ((base.lane[lane] + offset) & kept) + window;
    };
    for (bool read_host = false; lanes;) {
        unsigned first = first_bit(lanes);
        Space where = space == Space::GENERIC ? space_of(generic(first)) : space;
        Extent extent = access.extent_around(generic(first), where);
        uint64_t stride = where == Space::LOCAL ? warp.stack_bytes : 0;
        uint64_t starts = extent.bytes < bytes ? 0 : extent.bytes - bytes + 1;
        uint64_t all_bits = 0;
        Lanes inside = 0;
        each_bit(lanes, [&](unsigned lane) {
            uint64_t address = generic(lane);
            uint64_t within = address - extent.start;
            all_bits |= address;
            inside |= Lanes{within < starts} << lane;
            addresses.at[lane] = reinterpret_cast<char *>(reinterpret_cast<uintptr_t>(extent.view) +
                                                          within + lane * stride);
        });
        if (!(inside >> first & 1))
            access.fail_outside(first, generic(first), where, extent);
        if (all_bits & (bytes - 1)) {
            first =
                first_bit(bits_where(lanes, [&](unsigned l) { return generic(l) % bytes != 0; }));
            access.fail(first, generic(first) - window_of(where), "is misaligned");
        }
        access.check_use(first, generic(first), where, extent);
        if (extent.location != Extent::Location::OWN)
            access.count(inside, extent.location, read_host);
        addresses.global |= where == Space::GLOBAL ? inside : 0;
        addresses.shared |= where == Space::SHARED ? inside : 0;
        lanes &= ~inside;
    }
    if (warp.scoreboard)
        warp.scoreboard->note_access(bytes * __builtin_popcount(addresses.global));
}

void locate(Warp &warp, const Instruction &instruction, Lanes lanes, size_t bytes, Use use,
            Addresses &addresses)
{
    locate(warp, instruction, lanes, warp[instruction.operand[0]], instruction.modifiers.space,
           instruction.offset, bytes, use, addresses);
}

template <class Work> static auto with_width(size_t bytes, Work work)
{
    if (bytes == 8)
        return work(uint64_t{});
    if (bytes == 4)
        return work(uint32_t{});
    return bytes == 2 ? work(uint16_t{}) : work(uint8_t{});
}

uint64_t load_untorn(const char *at, size_t bytes)
{
    return with_width(bytes, [&](auto word) -> uint64_t {
        return __atomic_load_n(reinterpret_cast<const decltype(word) *>(at), __ATOMIC_RELAXED);
    });
}

void store_untorn(char *at, size_t bytes, uint64_t value)
{
    with_width(bytes, [&](auto word) {
        word = static_cast<decltype(word)>(value);
        __atomic_store_n(reinterpret_cast<decltype(word) *>(at), word, __ATOMIC_RELAXED);
    });
}

// Null where the lane goes straight to memory.
static WeakMemory *weak_for(Warp &warp, const Addresses &addresses, unsigned lane)
{
    return (addresses.global | addresses.shared) >> lane & 1 ? warp.block->weak.get() : nullptr;
}

static WeakMemory::Access access_of(Warp &warp, const Addresses &addresses, unsigned lane,
                                    size_t offset, size_t bytes)
{
    return {warp.thread_of(lane), addresses.at[lane] + offset, bytes,
            bool(addresses.shared >> lane & 1)};
}

uint64_t load_lane(Warp &warp, const Addresses &addresses, unsigned lane, size_t offset,
                   size_t bytes, bool strong)
{
    if (WeakMemory *weak = weak_for(warp, addresses, lane))
        return weak->load(access_of(warp, addresses, lane, offset, bytes), strong);
    return load_untorn(addresses.at[lane] + offset, bytes);
}

void store_lane(Warp &warp, const Addresses &addresses, unsigned lane, size_t offset, size_t bytes,
                uint64_t value, bool strong)
{
    if (WeakMemory *weak = weak_for(warp, addresses, lane))
        weak->store(access_of(warp, addresses, lane, offset, bytes), value, strong);
    else
        store_untorn(addresses.at[lane] + offset, bytes, value);
}

AtomicStep::AtomicStep(Warp &warp, const Addresses &addresses, unsigned lane, size_t offset,
                       size_t bytes)
    : weak(weak_for(warp, addresses, lane)), access(access_of(warp, addresses, lane, offset, bytes))
{
    if (weak)
        weak->begin_atomic(access);
}

AtomicStep::~AtomicStep()
{
    if (weak)
        weak->end_atomic(access);
}

uint64_t load_generic(Warp &warp, const Instruction &instruction, unsigned lane, uint64_t address,
                      size_t bytes)
{
    Register base;
    base.lane[lane] = address;
    Addresses addresses;
    locate(warp, instruction, 1U << lane, base, Space::GENERIC, 0, bytes, Use::READ, addresses);
    return load_lane(warp, addresses, lane, 0, bytes, false);
}

// The CPU's fences pair with whatever the kernel's own do, on other threads and in other processes.
void release(Warp &warp, Lanes lanes, Order order)
{
    if (!order.releases)
        return;
    if (WeakMemory *weak = warp.block->weak.get()) {
        weak->release(warp, lanes, order.scope);
        if (order.sequential)
            weak->complete_release();
    }
    warp.block->counts.fences[size_t(order.scope)]++;
    std::atomic_thread_fence(std::memory_order_release);
    if (order.sequential)
        std::atomic_thread_fence(std::memory_order_seq_cst);
}

void acquire(Warp &warp, Order order)
{
    if (!order.acquires)
        return;
    std::atomic_thread_fence(std::memory_order_acquire);
    if (warp.block->weak)
        warp.block->weak->acquire(order.scope);
}

} // namespace ferry_ptx
