// What the programs of scripts/compare share. Each prints lines of "figure NAME NANOSECONDS".
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Each figure is timed over about this long.
#define TIMED_NANOSECONDS 1e8
#define SMALL_WINDOW ((size_t)1 << 20)
#define LARGE_WINDOW ((size_t)64 << 20)
#define TOKEN_BYTES ((size_t)7168)

static inline double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static inline void print_figure(const char *name, double nanoseconds)
{
    printf("figure %s %.3f\n", name, nanoseconds);
    fflush(stdout);
}

static inline void expect(int holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "wrong data in %s\n", what);
    _Exit(EXIT_FAILURE);
}

// Given how long `count` repetitions took, returns how many to try next, or 0 if that was enough.
static inline long next_count(long count, double elapsed)
{
    if (elapsed >= TIMED_NANOSECONDS / 2)
        return 0;
    return elapsed < TIMED_NANOSECONDS / 16 ? count * 8
                                            : (long)((double)count * TIMED_NANOSECONDS / elapsed);
}
