// Stands in for base/log.c in the fuzzers, and reads their input: see fuzz.h.
#include "fuzz.h"

#include <sanitizer/allocator_interface.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "boot/monitor.h"

static jmp_buf job_ended;
static bool running;
static void *allocations[4096];
static size_t n_allocations;

bool input_take(struct input *input, void *bytes, size_t size)
{
    size_t taken = min_size(size, input->left);
    memset(bytes, 0, size);
    if (taken)
        memcpy(bytes, input->next, taken);
    input->next += taken;
    input->left -= taken;
    return taken == size;
}

unsigned input_choose(struct input *input, unsigned limit)
{
    uint8_t byte;
    input_take(input, &byte, 1);
    return byte % limit;
}

void fuzz_violated(const char *condition)
{
    fprintf(stderr, "does not hold: %s\n", condition);
    abort();
}

bool fuzz_survives(void (*body)(struct input *input), struct input *input)
{
    n_allocations = 0;
    running = true;
    if (setjmp(job_ended) == 0) {
        body(input);
        running = false;
        return true;
    }
    running = false;
    // The sanitizer's quarantine keeps a freed address from coming back within one run.
    for (size_t i = 0; i < n_allocations; i++)
        if (__sanitizer_get_ownership(allocations[i]))
            free(allocations[i]);
    return false;
}

void fuzz_runs_on(void (*body)(struct input *input), struct input *input)
{
    failure_set_returns(true);
    failure_begin_job();
    FUZZ_REQUIRE(fuzz_survives(body, input));
    failure_end_job();
    failure_set_returns(false);
}

void global_exit_interrupt(const char *call)
{
    (void)call;
}

enum status monitor_fail_for_loss(int pe)
{
    return job_fail(STATUS_PEER_LOST, NULL, "PE %d has died", pe);
}

void *must_allocate(size_t count, size_t size)
{
    void *memory = calloc(max_size(count, 1), max_size(size, 1));
    FUZZ_REQUIRE(memory && n_allocations < COUNT_OF(allocations));
    if (running)
        allocations[n_allocations++] = memory;
    return memory;
}

// Messages are formatted and dropped, so that the sanitizer sees their arguments.
#define FORMAT(format)                                                                             \
    do {                                                                                           \
        char text[4096];                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        vsnprintf(text, sizeof(text), format, arguments);                                          \
        va_end(arguments);                                                                         \
    } while (0)

void log_notice(const char *call, const char *format, ...)
{
    (void)call;
    FORMAT(format);
}

void log_debug(const char *format, ...)
{
    FORMAT(format);
}

void fatal(const char *call, const char *format, ...)
{
    (void)call;
    FORMAT(format);
    FUZZ_REQUIRE(running);
    longjmp(job_ended, 1);
}
