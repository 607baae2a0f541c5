// Puts, with and without a signal: what shmemg_putmem and the like in api.cuh call, on the kernel's
// own threads. Start at `put`, near the end. The data takes one of four ways:
//
//     put_direct      The PE is mapped: the threads store to its memory.
//     put_unbounced   4 or 8 aligned bytes: a command in the ring carries them inline.
//     put_unbounced   The proxy can read the source: a command carries its address. A blocking
//                     put goes this way only above `bounce_threshold`.
//     bounce.cuh      Otherwise the threads copy the data to the ring's bounce buffer.
//
// ring.cuh submits the commands. A proxy thread takes them from there (src/proxy/ring.c).
#pragma once

#include <ferry/constants.h>
#include <ferry/device/atomic.cuh>
#include <ferry/device/bounce.cuh>

namespace ferry_device
{

// The signal of a put. It is a trailer (ring.cuh), unless send_separately has to send it.
struct Signal {
    static constexpr unsigned max_span = 1;

    Target target;
    uint64_t value;
    int operation; // SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD

    // Checks the arguments, before any data moves.
    static FERRY_DEVICE Signal of(const Route &route, uint64_t *address, uint64_t value,
                                  int operation)
    {
        route.require(operation == SHMEM_SIGNAL_SET || operation == SHMEM_SIGNAL_ADD,
                      FERRY_DEVICE_BAD_SIGNAL_OP, (uint64_t)(int64_t)operation);
        return {route.locate_words(address, sizeof(*address)), value, operation};
    }

    // The positions that it takes behind data in a ring: none if the kernel has to update the word
    // itself.
    FERRY_DEVICE unsigned span(const Route &route) const
    {
        return route.direct_atomic<uint64_t>(target) == nullptr;
    }

    FERRY_DEVICE void store(const Route &route, const Ring &ring, uint64_t position) const
    {
        if (span(route))
            ring.store(position, command(route, true));
    }

    // For the leader, after the group's data. `used_ring` says whether that went through the ring.
    template <class Scope>
    FERRY_DEVICE void send_separately(const Route &route, bool used_ring) const
    {
        FERRY_ASSERT(Scope::is_leader());
        // A set is a store in every mode, unless it can follow its data through the ring.
        uint64_t *word = operation == SHMEM_SIGNAL_SET && !used_ring
                             ? route.direct<uint64_t>(target)
                             : route.direct_atomic<uint64_t>(target);
        // Both fences pair with the acquire of whoever waits for the signal, such as `observe`.
        if (!word) {
            if (!used_ring)
                arch::fence_release();
            submit<Scope>(route, [&] { return command(route, used_ring); });
            return;
        }
        if (used_ring)
            Ring(route).quiet();
        arch::fence_release();
        if (operation == SHMEM_SIGNAL_ADD)
            arch::word_update<FERRY_ATOMIC_ADD>(word, value);
        else
            arch::store_relaxed(word, value);
    }

    FERRY_DEVICE ferry_command command(const Route &route, bool ordered) const
    {
        ferry_command result =
            operation == SHMEM_SIGNAL_ADD
                ? atomic_command(route, FERRY_OP_ATOMIC, FERRY_ATOMIC_ADD, target, value)
                : set_command(route, target, value);
        result.ordered = ordered;
        return result;
    }
};

// Whether a command can carry the data itself, and so needs no fence.
FERRY_DEVICE bool fits_inline(const void *dest, const void *source, size_t bytes)
{
    return (bytes == 4 || bytes == 8) && (uintptr_t)dest % bytes == 0 &&
           (uintptr_t)source % bytes == 0;
}

FERRY_DEVICE uint64_t load_value(const void *source, size_t bytes)
{
    FERRY_ASSERT(bytes == 4 || bytes == 8);
    return bytes == 4 ? load_as<uint32_t>(source) : load_as<uint64_t>(source);
}

// A word is stored whole, as the target may be waiting on it.
template <class Scope> FERRY_DEVICE void put_direct(char *dest, const void *source, size_t bytes)
{
    if (!fits_inline(dest, source, bytes))
        copy<Scope>(dest, source, bytes);
    else if (Scope::is_leader() && bytes == 4)
        arch::store_relaxed(reinterpret_cast<uint32_t *>(dest), load_as<uint32_t>(source));
    else if (Scope::is_leader())
        arch::store_relaxed(reinterpret_cast<uint64_t *>(dest), load_as<uint64_t>(source));
}

// A blocking put whose source the proxy can read must either copy it or wait for the network. Up to
// this size the copy is the cheaper.
template <class Scope> constexpr size_t bounce_threshold = Scope::is_thread ? 512 : warp_chunk;

// For the group's leader: one command, which carries the data inline or points at the source.
template <class Scope, bool Blocking, class Trailer>
FERRY_DEVICE void put_unbounced(const Route &route, Target target, const void *source, size_t bytes,
                                Trailer trailer)
{
    bool value = fits_inline(target.address, source, bytes);
    // Pairs with the proxy's acquire of the slot, for the group's stores to the source.
    if (!value)
        arch::fence_release();
    auto command = [&] {
        return value ? value_command(route, target, load_value(source, bytes), (uint32_t)bytes)
                     : route.command(FERRY_OP_PUT, target, (uintptr_t)source, bytes);
    };
    uint64_t end = submit<Scope>(route, command, trailer);
    if (Blocking && !fits_inline(target.address, source, arch::opaque(bytes)))
        Ring(route).await_complete(end);
}

// A put to a PE that is not mapped. Returns false if several warps sent chunks in parallel. No
// chunk is then known to be the last, so the trailer was left out.
template <class Scope, bool Blocking, class Trailer>
FERRY_DEVICE bool put_by_ring(const Route &route, Target target, const void *source, size_t bytes,
                              Trailer trailer)
{
    bool copied = Blocking && bytes <= bounce_threshold<Scope>;
    if (fits_inline(target.address, source, bytes) ||
        (!copied && route.find(source, bytes, FERRY_SEGMENT_PROXY_READS) != no_segment)) {
        if (Scope::is_leader())
            put_unbounced<Scope, Blocking>(route, target, source, bytes, trailer);
        return true;
    }
    if constexpr (Scope::is_thread) {
        thread_put_bounced(route, target, static_cast<const char *>(source), bytes, trailer);
        return true;
    } else {
        group_put_bounced<Scope>(route, target, static_cast<const char *>(source), bytes, trailer);
        return one_warp_sends<Scope>(bytes);
    }
}

// Every thread of the scope calls this with the same arguments. With `Blocking`, the source may be
// reused on return.
template <class Scope, bool Blocking, class Trailer = NoSignal>
FERRY_DEVICE void put(const Route &route, void *dest, const void *source, size_t bytes,
                      Trailer trailer = Trailer())
{
    [[maybe_unused]] bool used_ring = false, trailer_sent = false;
    // Any thread of the group may have written the source.
    Scope::sync();
    if (bytes) {
        Target target = {0, static_cast<const char *>(dest)};
        Shortcut<char> direct = route.reach(target, bytes);
        route.require(source != nullptr, FERRY_DEVICE_NULL_BUFFER, bytes);
        if (direct.found) {
            put_direct<Scope>(arch::as_global(direct.address), source, bytes);
        } else {
            trailer_sent = put_by_ring<Scope, Blocking>(route, target, source, bytes, trailer);
            used_ring = true;
        }
    }
    Scope::sync();
    if constexpr (Trailer::max_span != 0) {
        if (trailer_sent && trailer.span(route))
            return;
        if (Scope::is_leader())
            trailer.template send_separately<Scope>(route, used_ring);
        // A quiet or fence by any thread of the group now covers the signal.
        Scope::sync();
    }
}

template <class Scope, bool Blocking>
FERRY_DEVICE void put_signal(const Route &route, void *dest, const void *source, size_t bytes,
                             uint64_t *sig_addr, uint64_t signal, int sig_op)
{
    put<Scope, Blocking>(route, dest, source, bytes, Signal::of(route, sig_addr, signal, sig_op));
}

} // namespace ferry_device
