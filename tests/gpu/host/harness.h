// Host calls on the stand-in driver, where the CPU faults on every access to device memory.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <shmemg.h>
#include <shmemx.h>

#include "ferry/device_state.h"
#include "standin/standin.h"
#include "support/cases.h"
#include "support/check.h"

#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

extern int me, n_pes, left, right;

// Starts the library with the GPU, or without it, and returns whether it has the GPU.
bool start(bool with_gpu);

// These take any kind of memory.
void *view(const void *address, size_t length);
void fill(void *address, size_t length, unsigned seed);
bool is_filled(const void *address, size_t length, unsigned seed);

// The state, as a .cu file of this program would see it, or NULL.
const struct ferry_device_state *kernel_state(void);
const char *expected_mode(void);

// What Ferry writes to standard error between the two.
void capture_messages(void);
const char *captured_messages(void);

// Collective: whether any PE passed true.
bool on_any_pe(bool mine);

// Collective. Puts to the right and gets it back, and returns the CUDA copies that this took.
long send_around(char *dest, char *source, size_t length);
// Collective. Checks transfers and atomics on symmetric memory.
void check_symmetric(char *buffer, size_t size);
// Collective. Checks that registration fails with this cause, and keeps nothing.
void refuse_symmetric(void *address, size_t size, const char *cause);
