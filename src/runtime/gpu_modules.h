// The program's .cu files, each of which holds its own pointer to the device state.
#pragma once

#include "ferry/device_state.h"
#include "gpu/driver.h"

// Finds the driver that the files were built for: the executor's, or NULL for libcuda.
bool gpu_modules_driver(const struct gpu_driver **driver);

// Points every file at the state, and from now on each new one. NULL takes it away.
void gpu_modules_point_at(const struct ferry_device_state *state);
// That state, or NULL.
const struct ferry_device_state *gpu_modules_state(void);
