// Tells a PE from a program that a PE has started, which inherits the same variables. join.c calls
// this, on the program's thread.
//
// A PE holds names in the abstract namespace of Unix sockets until it exits or calls exec. They
// carry no data, and leave nothing behind. A wrapper script holds none, so the program that it
// starts is free to take the rank.
#pragma once

#include <stdbool.h>

// This process has joined a job: holds the names that go with its environment.
void nesting_hold(const char *call, bool has_peers);
void nesting_release(void);

// Whether an ancestor of this process is a PE with the same launcher's variables.
bool nesting_is_inherited(const char *call);

// Fails the job if another process is already the PE that the environment names.
void nesting_require_free_rank(const char *call);
