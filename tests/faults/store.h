// What stands in for PyTorch's store among the three processes of a forked job: a barrier, and a
// way to hand round a unique ID. With it they run one job after another, with errors that return.
#pragma once

#include <stddef.h>

#define STORE_PROCESSES 3

// Shared by the processes. Whoever uses it leaves it at 0.
extern _Atomic int *store_word;

// The first call of each process. It makes errors return, and leaves only torchrun's variables.
void store_begin(void);
// For all three processes.
void store_barrier(void);

// For all three too. Each sets the ID of a new job, in which it is `pe`, or takes no part with -1.
void store_choose_job(int pe, int n_pes);
// Also runs that job, and checks that it works.
void store_run_job(int pe, int n_pes);
// Or starts it, aborts it and finalizes.
void store_fail_job(int pe, int n_pes);

// Checks the calling thread's latest error, and that its message has a part that fits `pattern`.
#define CHECK_ERROR(code, pattern) check_error(code, pattern, __FILE__, __LINE__)
void check_error(int code, const char *pattern, const char *file, int line);

// What a process holds. Sanitizers have their own allocator, so under one the bytes are 0.
struct holdings {
    int descriptors, threads;
    size_t mapped, allocated;
};

struct holdings holdings_now(void);
// The same once no more threads run than did `before`.
struct holdings holdings_since(struct holdings before);
void check_holdings(struct holdings wanted);
