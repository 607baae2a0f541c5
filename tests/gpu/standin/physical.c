#include "physical.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME "standin-gpu-"
#define LITTERED_BYTES ((size_t)64 << 10)

static size_t used;

int physical_create(size_t size)
{
    if (size > gpu_memory_bytes() - used)
        return -1;
    char name[32];
    snprintf(name, sizeof(name), NAME "%d", current_gpu());
    int descriptor = memfd_create(name, MFD_CLOEXEC);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, (off_t)size) == 0);
    // Only the start, so that a large allocation stays cheap.
    static char litter[LITTERED_BYTES];
    memset(litter, 0xa5, sizeof(litter));
    REQUIRE(pwrite(descriptor, litter, min_size(size, sizeof(litter)), 0) > 0);
    used += size;
    return descriptor;
}

void physical_destroy(int descriptor, size_t size)
{
    close(descriptor);
    used -= size;
}

int physical_gpu(int descriptor)
{
    char path[64];
    char target[128] = "";
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    REQUIRE(readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, NAME));
    return strstr(target, NAME)[strlen(NAME)] - '0';
}

size_t physical_size(int descriptor)
{
    struct stat status;
    REQUIRE(fstat(descriptor, &status) == 0);
    return (size_t)status.st_size;
}
