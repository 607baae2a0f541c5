// Gets, for shmemg_getmem and the like in api.cuh. As with a put (put.cuh), the calling threads
// copy from a mapped PE themselves. From any other PE the proxy writes `dest`, or if it cannot
// reach that, the ring's bounce buffer (bounce.cuh).
#pragma once

#include <ferry/device/bounce.cuh>
#include <ferry/device/order.cuh>

namespace ferry_device
{

// For the group's leader: the proxy writes `dest` itself.
template <class Scope, bool Blocking>
FERRY_DEVICE void get_unbounced(const Route &route, Target target, void *dest, size_t bytes)
{
    // Keeps the group's earlier accesses to `dest` before the proxy's acquire of the slot.
    arch::fence_release();
    uint64_t end = submit<Scope>(
        route, [&] { return route.command(FERRY_OP_GET, target, (uintptr_t)dest, bytes); });
    // Where a flush is needed it is done now, so that no quiet has to pay for one.
    if (Blocking || route.state().needs_flush) {
        Ring(route).await_replies(Thread(), end);
        flush_if_needed<Thread>(route);
    }
}

template <class Scope, bool Blocking>
FERRY_DEVICE void get(const Route &route, void *dest, const void *source, size_t bytes)
{
    Scope::sync();
    if (!bytes)
        return;
    Target target = {0, static_cast<const char *>(source)};
    Shortcut<char> direct = route.reach(target, bytes);
    route.require(dest != nullptr, FERRY_DEVICE_NULL_BUFFER, bytes);
    if (direct.found) {
        arch::yield();
        arch::invalidate_l1(route.hoistable_state().original);
        copy<Scope>(dest, arch::as_global(direct.address), bytes);
    } else if (route.find(dest, bytes, FERRY_SEGMENT_PROXY_WRITES) != no_segment) {
        if (Scope::is_leader())
            get_unbounced<Scope, Blocking>(route, target, dest, bytes);
    } else if constexpr (Scope::is_thread) {
        thread_get_bounced(route, target, static_cast<char *>(dest), bytes);
    } else {
        group_get_bounced<Scope>(route, target, static_cast<char *>(dest), bytes);
    }
    Scope::sync();
}

} // namespace ferry_device
