// Runs the tasks of engine.h. The first proxy calls this in its loop, and so do host threads that
// poll the engine, both from proxy.c and with no shard's lock held.
#pragma once

#include "proxy/engine.h"

// Steps every task, and returns the greatest of their states. If another thread is stepping them it
// returns TASK_WAITING, unless it is to wait for the lock.
enum task_state tasks_step(bool wait_for_lock);

// While they are halted, no task is stepped. This waits for a step that is under way.
void tasks_set_halted(bool halted);
