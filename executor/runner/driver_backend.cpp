// The PTX runner as the stand-in driver's back end (standin/internal.h): streams, copies, modules
// and launches. libferry reaches these through standin/calls.c, on the thread that calls CUDA.
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "as_driver.h"
#include "backend.h"
#include "base/copy.h"
#include "capture.h"
#include "fatbin.h"
#include "registry.h"

using namespace ferry_cpu;

void standin_violation(const char *format, ...) // NOLINT(cert-dcl50-cpp)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    fatal(BACKEND_NAME, "the driver was misused: %s", cause);
}

bool is_strict()
{
    return getenv("FERRY_TEST_GPU") != nullptr;
}

// Kernels use the second mapping (the view), so the device's addresses stay inaccessible.
void guard_admit_kernels(char * /* start */, size_t /* size */) {}

void await_users_of_memory()
{
    wait_for_streams();
}

int count_multiprocessors()
{
    return static_cast<int>(multiprocessor_count());
}

unsigned real_cuCtxSynchronize()
{
    return as_driver(cudaDeviceSynchronize);
}

unsigned real_cuStreamCreate(CUstream *stream, unsigned flags)
{
    return as_driver(cudaStreamCreateWithFlags, stream, flags);
}

unsigned real_cuStreamDestroy(CUstream stream)
{
    return as_driver(cudaStreamDestroy, stream);
}

unsigned real_cuStreamSynchronize(CUstream stream)
{
    return as_driver(cudaStreamSynchronize, stream);
}

unsigned real_cuEventCreate(CUevent *event, unsigned flags)
{
    return as_driver(cudaEventCreateWithFlags, event, flags);
}

unsigned real_cuEventDestroy(CUevent event)
{
    return as_driver(cudaEventDestroy, event);
}

unsigned real_cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    return as_driver(cudaEventRecordWithFlags, event, stream, flags);
}

unsigned real_cuEventQuery(CUevent event)
{
    return as_driver(cudaEventQuery, event);
}

unsigned real_cuEventSynchronize(CUevent event)
{
    return as_driver(cudaEventSynchronize, event);
}

unsigned real_cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return as_driver(cudaStreamWaitEvent, stream, event, flags);
}

unsigned real_cuStreamGetCaptureInfo(CUstream stream, unsigned *status, uint64_t *id)
{
    CUresult error = as_driver(find_capture, stream, id);
    *status = *id ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return error;
}

unsigned real_cuStreamGetId(CUstream stream, unsigned long long *id)
{
    uint64_t found = 0;
    CUresult error = as_driver(identify_stream, stream, &found);
    *id = found;
    return error;
}

// Only Ferry's libraries call this one. They wait for the stream, so the source needs no staging. A
// word may be a signal, so it must not be torn.
unsigned real_cuMemcpyAsync(cuda_pointer dest, cuda_pointer source, size_t length, CUstream stream)
{
    char *to = view_of_bytes(to_address(dest), length);
    const char *from = view_of_bytes(to_address(source), length);
    if (!to || !from)
        return CUDA_ERROR_INVALID_VALUE;
    return as_driver(enqueue, stream, [=] { copy_untorn(to, from, length); });
}

unsigned real_cuMemsetD8Async(cuda_pointer dest, unsigned char fill, size_t length, CUstream stream)
{
    return as_driver(cudaMemsetAsync, to_address(dest), fill, length, stream);
}

unsigned real_cuModuleLoadData(CUmodule *module, const void *image)
{
    if (!module || !image)
        return CUDA_ERROR_INVALID_VALUE;
    std::optional<std::string> text;
    if (is_fatbin(image))
        text = newest_ptx(image);
    else if (strncmp(static_cast<const char *>(image), "\177ELF", 4) != 0)
        text = static_cast<const char *>(image);
    if (!text) {
        notice("cuModuleLoadData", "the image has machine code but no PTX, which the %s needs",
               BACKEND_NAME);
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    *module = static_cast<CUmodule>(add_module(std::make_shared<Module>(std::move(*text))));
    return CUDA_SUCCESS;
}

unsigned real_cuModuleUnload(CUmodule module)
{
    return remove_module(module) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

unsigned real_cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name)
{
    std::shared_ptr<Module> module = find_module(handle);
    if (!module || !function || !name)
        return module ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    std::shared_ptr<PtxKernel> kernel = module->kernel(name);
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    *function = reinterpret_cast<CUfunction>(kernel.get());
    add_kernel(handle, *function, name);
    return CUDA_SUCCESS;
}

unsigned real_cuModuleGetGlobal(cuda_pointer *address, size_t *bytes, CUmodule handle,
                                const char *name)
{
    std::shared_ptr<Module> module = find_module(handle);
    if (!module || !name)
        return module ? CUDA_ERROR_INVALID_VALUE : CUDA_ERROR_INVALID_HANDLE;
    std::optional<ferry_ptx::Variable> variable = module->variable(name);
    if (!variable)
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = reinterpret_cast<uintptr_t>(variable->address);
    if (bytes)
        *bytes = variable->bytes;
    return CUDA_SUCCESS;
}

// Finds the arguments in the buffer that `extra` names. Returns false if they are not all there.
static bool split_buffer(const ferry_ptx::Kernel &kernel, void **extra,
                         std::vector<void *> &arguments)
{
    char *buffer = nullptr;
    size_t bytes = 0;
    for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = static_cast<char *>(extra[1]);
        else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            bytes = *static_cast<size_t *>(extra[1]);
    }
    for (auto parameter : kernel.parameters) {
        if (!buffer || parameter.offset + parameter.bytes > bytes)
            return false;
        arguments.push_back(buffer + parameter.offset);
    }
    return true;
}

unsigned real_cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             unsigned block_x, unsigned block_y, unsigned block_z,
                             unsigned shared_bytes, CUstream stream, void **arguments, void **extra)
{
    std::vector<void *> split;
    if (auto kernel = extra ? find_kernel(function) : nullptr) {
        if (arguments || !split_buffer(*static_cast<PtxKernel &>(*kernel).ptx, extra, split))
            return CUDA_ERROR_INVALID_VALUE;
        arguments = split.data();
    }
    return as_driver(cudaLaunchKernel, function, dim3(grid_x, grid_y, grid_z),
                     dim3(block_x, block_y, block_z), arguments, shared_bytes, stream);
}
