// What the programs of this folder share: a job whose errors return, and the checks of its end.
#pragma once

#include <shmem.h>
#include <shmemx.h>
#include <string.h>

#include "support/cases.h"
#include "support/check.h"

// Starts the library with errors returning.
void start(void);
// Returns on `pe` once every PE has left its earlier calls, and on the others at once.
void gather_at(int pe);
// The thread's latest error has this code, and its message holds `text`.
void expect_error(int code, const char *text);
// So has the job's failure, and calls are refused with it.
void expect_failure(int code, const char *text);
// Waits in the library until the job fails, and then checks the same.
void await_failure(int code, const char *text);
// Finalizes, and checks that no descriptor or failure is left.
void finish(void);
void sleep_for(long milliseconds);
