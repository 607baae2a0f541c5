// What the fuzzers of the runtime share. fuzz.c stands in for base/log.c, so that a fatal error,
// which is the right answer to most inputs, ends one run and not the process.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct input {
    const uint8_t *next;
    size_t left;
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Fills `bytes` from the input, and with zeros past its end. Returns whether it had them all.
bool input_take(struct input *input, void *bytes, size_t size);
// A number below `limit`, which is at most 256.
unsigned input_choose(struct input *input, unsigned limit);

// Runs `body`, and returns false if it ended the job. What it still held from must_allocate has
// then been freed. Descriptors are the caller's to close.
bool fuzz_survives(void (*body)(struct input *input), struct input *input);
// Runs it with errors that return, so that it goes on after a failure and has to free what it
// holds.
void fuzz_runs_on(void (*body)(struct input *input), struct input *input);

// Aborts, which libFuzzer reports with the input.
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_violated(#condition))
_Noreturn void fuzz_violated(const char *condition);
