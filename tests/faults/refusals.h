// For cases in which one chosen call fails. The linker has to wrap the function.
#pragma once

#include <errno.h>
#include <stdbool.h>

// Makes the function's next call fail, in whichever thread. A system call that is made through
// syscall(2) goes by its SYS_ name.
void refuse_next(const char *function, int error);
bool refusal_is_pending(void);

// For a wrapper: whether this call is to fail, in which case errno is set.
bool is_refused(const char *function);
