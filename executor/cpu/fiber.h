// Fibers: the stacks of a block's threads, and the switch between them. Only Block uses them, on
// its own OS thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "base/compiler.h"
#include "sanitizers.h"

// The call that suspended the other stack returns `result`. Both are the same code: a compiler
// makes a tail call only to a function of the caller's own type.
extern "C" HIDDEN uint64_t switch_stack(void **save, void *load, uint64_t result);
extern "C" HIDDEN uint32_t switch_stack_32(void **save, void *load, uint64_t result);

namespace ferry_cpu
{

struct Fiber {
    void *stack_pointer;
    char *bottom, *top;
    void *fake_stack; // ASan's
};

// The fibers of one OS thread. Each is made when first needed, and then kept.
class Fibers
{
  public:
    // A new fiber starts in `entry`, which calls entered() and never returns.
    explicit Fibers(void (*entry)());
    Fibers(const Fibers &) = delete;
    Fibers &operator=(const Fibers &) = delete;
    ~Fibers();

    // The OS thread's own stack.
    Fiber home{};

    // A fiber that no thread is using. It resumes where it last jumped away, or else in `entry`.
    Fiber *take()
    {
        if (unlikely(spare.empty()))
            return make();
        Fiber *fiber = spare.back();
        spare.pop_back();
        return fiber;
    }

    void give_back(Fiber *fiber)
    {
        spare.push_back(fiber);
    }

    // Gives back the running fiber, which will start afresh in `entry`. Only leave_for may follow,
    // which is a jump that never comes back.
    void restart(Fiber *fiber);
    [[noreturn]] static void leave_for(Fiber *to, uint64_t result);

    // The other fiber's own jump returns `result`.
    template <class Result = uint64_t> static Result jump(Fiber *from, Fiber *to, uint64_t result)
    {
        if (unlikely(under_asan()))
            return static_cast<Result>(jump_under_asan(from, to, result));
        if constexpr (sizeof(Result) == sizeof(uint32_t))
            return switch_stack_32(&from->stack_pointer, to->stack_pointer, result);
        else
            return switch_stack(&from->stack_pointer, to->stack_pointer, result);
    }

    // Tells AddressSanitizer that the switch to a new fiber is complete.
    void entered();

    // Where Linux has no guard regions (MADV_GUARD_INSTALL), this finds an overflow afterwards.
    bool overflowed(const Fiber *fiber) const
    {
        return !guarded && canary_is_dead(fiber);
    }

    bool is_guard_of(const Fiber *fiber, const void *address) const;

  private:
    Fiber *make();
    void *first_frame(char *top) const;
    static uint64_t jump_under_asan(Fiber *from, Fiber *to, uint64_t result);
    static bool canary_is_dead(const Fiber *fiber);
    void release_fake_stack(Fiber *fiber);

    void (*entry)();
    size_t guard_bytes, slot_bytes;
    bool guarded = true;
    std::deque<Fiber> all;
    std::vector<Fiber *> spare;
    std::vector<char *> slabs;
};

} // namespace ferry_cpu
