// Turns what kernels report into messages.
#pragma once

#include "ferry/device_state.h"

// The engine looks at the mailbox from now on.
void gpu_reports_watch(const struct ferry_device_mailbox *mailbox);
void gpu_reports_unwatch(void);
