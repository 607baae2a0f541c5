#include "physical.h"

#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/descriptors.h"

#define NAME "standin-gpu-"
#define POISONED_BYTES ((size_t)64 << 10)

static size_t used[GPUS];

// Offsets are never used twice. The file is closed when its last part is freed.
static struct arena {
    int descriptor;
    uint64_t end;
    size_t parts;
} arenas[GPUS];

size_t gpu_used_bytes(int gpu)
{
    return used[gpu];
}

static bool has_room(int gpu, size_t size)
{
    return size <= gpu_memory_bytes() - used[gpu];
}

static int create_file(int gpu)
{
    char name[32];
    snprintf(name, sizeof(name), NAME "%d", gpu);
    descriptors_reserve_standard();
    return memfd_create(name, MFD_CLOEXEC);
}

// Only the start is poisoned, so that a large allocation stays cheap.
static bool extend_file(int descriptor, uint64_t offset, size_t size, size_t needed)
{
    static char poison[POISONED_BYTES];
    if (!poison[0])
        memset(poison, 0xa5, sizeof(poison));
    return ftruncate(descriptor, (off_t)(offset + size)) == 0 &&
           pwrite(descriptor, poison, min_size(needed, sizeof(poison)), (off_t)offset) > 0;
}

int physical_create(int gpu, size_t size)
{
    int descriptor = has_room(gpu, size) ? create_file(gpu) : -1;
    if (descriptor < 0)
        return -1;
    used[gpu] += size;
    if (extend_file(descriptor, 0, size, size))
        return descriptor;
    physical_destroy(gpu, descriptor, size);
    return -1;
}

void physical_destroy(int gpu, int descriptor, size_t size)
{
    assert(size <= used[gpu]);
    close(descriptor);
    used[gpu] -= size;
}

bool arena_take(int gpu, size_t size, size_t needed, uint64_t *offset)
{
    struct arena *arena = &arenas[gpu];
    if (!has_room(gpu, size))
        return false;
    if (arena->parts == 0)
        *arena = (struct arena){.descriptor = create_file(gpu)};
    if (arena->descriptor < 0)
        return false;
    *offset = arena->end;
    arena->end += size;
    arena->parts++;
    used[gpu] += size;
    if (extend_file(arena->descriptor, *offset, size, needed))
        return true;
    arena_give_back(gpu, *offset, size);
    return false;
}

void arena_give_back(int gpu, uint64_t offset, size_t size)
{
    struct arena *arena = &arenas[gpu];
    assert(arena->parts > 0 && offset + size <= arena->end);
    // A child that exits frees its variables, and the file is still its parent's memory.
    if (!is_forked_child())
        fallocate(arena->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                  (off_t)size);
    used[gpu] -= size;
    if (--arena->parts == 0)
        close(arena->descriptor);
}

int arena_descriptor(int gpu)
{
    assert(arenas[gpu].parts > 0);
    return arenas[gpu].descriptor;
}

int physical_open(int process, int descriptor)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", process, descriptor);
    descriptors_reserve_standard();
    return open(path, O_RDWR | O_CLOEXEC);
}

int physical_gpu(int descriptor)
{
    char path[64];
    char target[128] = "";
    snprintf(path, sizeof(path), "/proc/self/fd/%d", descriptor);
    if (readlink(path, target, sizeof(target) - 1) <= 0 || !strstr(target, NAME))
        return -1;
    return strstr(target, NAME)[strlen(NAME)] - '0';
}

size_t physical_size(int descriptor)
{
    struct stat status;
    REQUIRE(fstat(descriptor, &status) == 0);
    return (size_t)status.st_size;
}
