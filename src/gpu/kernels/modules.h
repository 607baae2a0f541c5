// Modules are the program's .cu files, each of which holds its own copy of the device state.
// Each registers itself as it is loaded, on the thread that loads it. gpu/runtime.c fills the
// copies when the GPU heap starts and stops.
#pragma once

#include "driver/driver.h"
#include "ferry/device_state.h"

// The driver of the GPU on which kernels can call the library now, or NULL. For the watchdog.
extern const struct gpu_driver *_Atomic gpu_modules_active_driver;

// Finds the driver that the files were built for: the executor's, or NULL for libcuda. Fails if
// they differ, from one another or from the choice.
bool gpu_modules_driver(const struct gpu_driver **driver);
// Makes that choice, a shmemx_gpu, or with 0 takes it back. The executor is loaded on demand.
void gpu_modules_choose(int kind);

// Copies the state to every module, and from now on to each new one. NULL clears the copies.
void gpu_modules_upload(const struct ferry_device_state *state);
// That state, or NULL.
const struct ferry_device_state *gpu_modules_state(void);
// Tells the copies of the heap's new extent, once the state has it. It copies on the library's own
// stream, so it is ordered behind no kernel, and leaves an open capture alone.
void gpu_modules_raise_extent(uint64_t extent);
