// Starts the library's own threads. Any layer may call this, on any thread.
#pragma once

#include <pthread.h>

// Starts a named thread with every signal but SIGSEGV and SIGBUS blocked, so that the program's
// handlers do not interrupt it. Linux takes a name of at most 15 characters. If it cannot start,
// the job fails and this returns 0.
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
// Does nothing for 0.
void thread_join(pthread_t thread);

// As thread_start, but returns the error of pthread_create.
int thread_try_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument);
