// The engine's side of its tasks.
#pragma once

#include "proxy/engine.h"

// Steps every task, and returns the liveliest of their states.
enum task_state tasks_step(void);
