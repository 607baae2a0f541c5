// The assertion of job tests: a failure names its place and ends the PE, and so the job.
#pragma once

#include <stdio.h>
#include <stdlib.h>

static inline void check_true(int holds, const char *what, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
    _Exit(EXIT_FAILURE);
}

static inline void check_equal(long long got, long long want, const char *what, const char *file,
                               int line)
{
    if (got == want)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, got, want);
    _Exit(EXIT_FAILURE);
}

#define CHECK(condition) check_true(!!(condition), #condition, __FILE__, __LINE__)
#define CHECK_EQUAL(got, want)                                                                     \
    check_equal((long long)(got), (long long)(want), #got, __FILE__, __LINE__)
