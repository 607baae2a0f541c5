// Puts, with and without a signal.
#pragma once

#include <ferry/constants.h>
#include <ferry/device/atomic.cuh>
#include <ferry/device/bounce.cuh>

namespace ferry_device
{

// Holds the arguments, and finds its target anew each time: that keeps it out of the registers
// while the data is copied.
struct Signal {
    static constexpr unsigned most = 1;

    uint64_t *address;
    uint64_t value;
    int operation;
    bool rides; // in the reservation of the data

    // Checks the arguments, before any data moves.
    static FERRY_DEVICE Signal of(const Route &route, uint64_t *address, uint64_t value,
                                  int operation)
    {
        route.require(operation == SHMEM_SIGNAL_SET || operation == SHMEM_SIGNAL_ADD,
                      FERRY_DEVICE_BAD_SIGNAL_OP, (uint64_t)(int64_t)operation);
        Target target = route.locate_word(address, sizeof(*address));
        return {address, value, operation, !target.direct_atomics()};
    }

    FERRY_DEVICE unsigned span() const
    {
        return rides;
    }

    FERRY_DEVICE void store(const Route &route, const Ring &ring, uint64_t position) const
    {
        if (rides)
            ring.store(position, command(route, true));
    }

    // For one thread, after the group's data: `ringed` says whether that went through the ring.
    template <class Scope> FERRY_DEVICE void send_apart(const Route &route, bool ringed) const
    {
        Target target = route.locate(address, sizeof(*address));
        if (ringed && target.direct_atomics())
            Ring(route).quiet();
        // Pairs with the acquire of whoever waits for the signal.
        if (!ringed || target.direct_atomics())
            arch::fence_system();
        uint64_t *word = reinterpret_cast<uint64_t *>(target.direct);
        if (!target.direct_atomics())
            send<Scope>(route, command(route, ringed));
        else if (operation == SHMEM_SIGNAL_ADD)
            arch::word_update<FERRY_ATOMIC_ADD>(word, value);
        else
            arch::word_update<FERRY_ATOMIC_SWAP>(word, value);
    }

    FERRY_DEVICE ferry_command command(const Route &route, bool ordered) const
    {
        ferry_atomic kind = operation == SHMEM_SIGNAL_ADD ? FERRY_ATOMIC_ADD : FERRY_ATOMIC_SWAP;
        ferry_command result = atomic_command(FERRY_OP_ATOMIC, kind, route.pe,
                                              route.locate(address, sizeof(*address)), value);
        result.ordered = ordered;
        return result;
    }
};

// Whether a command can carry the data itself, and so needs no fence.
FERRY_DEVICE bool is_value(const void *dest, const void *source, size_t bytes)
{
    return (bytes == 4 || bytes == 8) && (uintptr_t)dest % bytes == 0 &&
           (uintptr_t)source % bytes == 0;
}

FERRY_DEVICE uint64_t load_value(const void *source, size_t bytes)
{
    return bytes == 4 ? load_as<uint32_t>(source) : load_as<uint64_t>(source);
}

template <class Scope> FERRY_DEVICE void put_direct(char *dest, const void *source, size_t bytes)
{
    if (!is_value(dest, source, bytes))
        copy<Scope>(dest, source, bytes);
    else if (Scope::leads() && bytes == 4)
        arch::store_relaxed(reinterpret_cast<uint32_t *>(dest), load_as<uint32_t>(source));
    else if (Scope::leads())
        arch::store_relaxed(reinterpret_cast<uint64_t *>(dest), load_as<uint64_t>(source));
}

// A blocking put whose source the proxy can read must either copy it or wait for the network. Up to
// this size the copy is the cheaper.
template <class Scope> constexpr size_t worth_bouncing = Scope::alone ? 512 : warp_chunk;

// Clears `then.rides` if the signal could not go with the data.
template <class Scope, bool Blocking, class Then>
FERRY_DEVICE void put_by_ring(const Route &route, const Target &target, bool value,
                              const void *source, size_t bytes, Then &then)
{
    bool copied = Blocking && bytes <= worth_bouncing<Scope>;
    if (value || (!copied && route.find(source, bytes, FERRY_SEGMENT_PROXY_READS))) {
        if (!Scope::leads())
            return;
        // Pairs with the proxy's acquire of the slot, for the group's stores to the source.
        if (!value)
            arch::fence_system();
        ferry_command command =
            value ? value_command(route.pe, target, load_value(source, bytes), (uint32_t)bytes)
                  : command_for(FERRY_OP_PUT, route.pe, target, (uintptr_t)source, bytes);
        uint64_t end = send<Scope>(route, command, then);
        if (Blocking && !value)
            Ring(route).await_complete(end);
    } else if constexpr (Scope::alone) {
        bounce_out_alone(route, target, static_cast<const char *>(source), bytes, then);
    } else {
        if constexpr (Then::most != 0)
            then.rides = then.rides && (Scope::warps() == 1 || bytes <= warp_chunk);
        bounce_out<Scope>(route, target, static_cast<const char *>(source), bytes, then);
    }
}

template <class Scope, bool Blocking, class Then = NoSignal>
FERRY_DEVICE void put(const Route &route, void *dest, const void *source, size_t bytes,
                      Then then = Then())
{
    bool ringed = false;
    // Any thread of the group may have written the source.
    Scope::sync();
    if (bytes) {
        Target target = route.locate(dest, bytes);
        route.require(source != nullptr, FERRY_DEVICE_NULL_BUFFER, bytes);
        ringed = !target.direct;
        if (ringed)
            put_by_ring<Scope, Blocking>(route, target, is_value(dest, source, bytes), source,
                                         bytes, then);
        else
            put_direct<Scope>(target.direct, source, bytes);
    }
    Scope::sync();
    if constexpr (Then::most != 0) {
        if (ringed && then.rides)
            return;
        if (Scope::leads())
            then.template send_apart<Scope>(route, ringed);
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
