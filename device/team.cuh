// Queries of teams and of mapped addresses, for api.cuh and api_team.cuh. Any kernel thread may
// make them, and they only read the state.
#pragma once

#include <ferry/device/call.cuh>

namespace ferry_device
{

// The number in `to` of a member of `from`, or -1.
FERRY_DEVICE int translate(const ferry_device_team &from, int member, const ferry_device_team &to)
{
    if (member < 0 || member >= from.size)
        return -1;
    const int32_t *by_pe = to.pes + to.size;
    int pe = from.pes[member], low = 0, high = to.size - 1;
    while (low < high) {
        int middle = (low + high) / 2;
        if (to.pes[by_pe[middle]] < pe)
            low = middle + 1;
        else
            high = middle;
    }
    return to.pes[by_pe[low]] == pe ? by_pe[low] : -1;
}

// Where this kernel sees a PE's copy of `address`, or nullptr.
FERRY_DEVICE void *mapped_address(const Call &call, const void *address, int pe)
{
    const Route route(call, SHMEM_DEVICE_CTX_DEFAULT, pe);
    char *direct = route.direct(route.locate(address, 1));
    return pe == route.context(0).team.my_pe ? const_cast<void *>(address) : direct;
}

} // namespace ferry_device
