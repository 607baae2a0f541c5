// Messages in libferry's form, and the error that cudaGetLastError returns.
#pragma once

#include <cuda_runtime_api.h>

#include "base/compiler.h"

namespace ferry_cpu
{

// `subject` is the call or the kernel that the message is about.
void notice(const char *subject, const char *format, ...) PRINTF_LIKE(2);

// Ends the process with status 1, and with it the job.
[[noreturn]] void fatal(const char *subject, const char *format, ...) PRINTF_LIKE(2);

// Every runtime call returns its failures through this.
cudaError_t recorded(cudaError_t error);

} // namespace ferry_cpu
