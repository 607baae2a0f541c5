// The library's own threads.
#pragma once

#include <pthread.h>

// Starts a named thread with every signal blocked, so that the program's handlers never run on it.
// Failure is fatal.
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
