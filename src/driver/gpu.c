#include "driver/gpu.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.h"
#include "boot/topology.h"
#include "driver/cuda_driver.h"

struct gpu gpu;

static _Thread_local char last_error[GPU_ERROR_BYTES];

const char *gpu_error(void)
{
    return last_error;
}

bool gpu_fail(const char *format, ...)
{
    char text[GPU_ERROR_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    memcpy(last_error, text, sizeof(text));
    return false;
}

bool gpu_open(const struct gpu_driver *driver)
{
    assert(!gpu.driver);
    if (!driver)
        driver = &cuda_driver;
    gpu.device = (struct gpu_device){0};
    if (!driver->open(&gpu.device))
        return false;
    gpu.driver = driver;
    return true;
}

void gpu_close(void)
{
    if (gpu.driver)
        gpu.driver->close();
    gpu.driver = NULL;
}

void *gpu_allocate(size_t size)
{
    void *memory = gpu.driver->allocate(size);
    if (!memory && gpu.device.is_executor)
        gpu_fail("out of memory");
    if (memory && !gpu.driver->zero(memory, size)) {
        gpu.driver->release(memory);
        return NULL;
    }
    return memory;
}

void gpu_release(void *memory)
{
    if (memory)
        gpu.driver->release(memory);
}

void *gpu_allocate_pinned(size_t size)
{
    size = round_up(size, (size_t)getpagesize());
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        gpu_fail("cannot map %zu bytes: %s", size, strerror(errno));
        return NULL;
    }
    // A fork must not make these pages copy-on-write: the CPU's next store would go to a new page,
    // which the GPU cannot see.
    madvise(memory, size, MADV_DONTFORK);
    if (gpu.device.pci_address[0])
        topology_bind_memory(memory, size, topology_numa_node(gpu.device.pci_address));
    if (gpu.driver->pin(memory, size))
        return memory;
    munmap(memory, size);
    return NULL;
}

void gpu_release_pinned(void *memory, size_t size)
{
    if (!memory)
        return;
    gpu.driver->unpin(memory);
    munmap(memory, size);
}

enum status gpu_must_copy(const char *call, void *dest, const void *source, size_t length)
{
    if (likely(gpu.driver->copy(dest, source, length)))
        return STATUS_OK;
    return job_fail(STATUS_SYSTEM, call, "cannot copy %zu bytes from %p to %p: %s", length, source,
                    dest, gpu_error());
}
