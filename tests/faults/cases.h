// Failures that need a job each, with the status and the message that it has to end with.
#pragma once

#include <shmemg.h>
#include <shmemx.h>

#include "faults/forked_job.h"
#include "support/check.h"

struct failure_case {
    const char *name;
    struct forked_job job;
    int status;
    const char *message; // as forked_job_said takes it
    struct failure_case *next;
};

void case_register(struct failure_case *failure);

// Parts of an environment.
#define SOON "FERRY_TIMEOUT=0.2"
#define OVER_TCP "FERRY_DIRECT=0 FERRY_TRANSPORT=tcp"

#define CASE(name, n_pes, environment, status, message)                                            \
    static void case_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        static struct failure_case failure = {                                                     \
            #name, {environment, n_pes, case_##name}, status, message, NULL};                      \
        case_register(&failure);                                                                   \
    }                                                                                              \
    static void case_##name(void)

// A job of one PE that has to end with status 1 at the last of the statements.
#define FATAL(name, message, ...)                                                                  \
    CASE(name, 1, "", 1, message)                                                                  \
    {                                                                                              \
        shmem_init();                                                                              \
        __VA_ARGS__;                                                                               \
    }
