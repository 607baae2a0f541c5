// Picks the primitives for nvcc or the executor, and registers the including .cu file with the
// library, which then uploads the state of ferry/device_state.h to it. The registration runs on the
// host, in the file's static constructor and destructor.
#pragma once

#ifdef __FERRY_CPU__
#include <ferry/device/arch/cpu.cuh>
#else
#include <ferry/device/arch/cuda.cuh>
#endif

namespace ferry_device
{
namespace
{

// Without -rdc, no device variable can be shared between files. So each file has its own copy of
// the state, and its own registration.
struct Registration {
    ferry_module entry;

    static int upload(const ferry_device_state *state);

    Registration() noexcept : entry{FERRY_DEVICE_LAYOUT, upload, arch::driver(), nullptr, nullptr}
    {
        ferry_module_register(&entry);
    }

    ~Registration()
    {
        ferry_module_unregister(&entry);
    }
};

Registration registration; // NOLINT(misc-definitions-in-headers)

inline int Registration::upload(const ferry_device_state *state)
{
    return arch::upload(state, &registration.entry.copy);
}

} // namespace
} // namespace ferry_device
