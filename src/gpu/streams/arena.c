#include "gpu/streams/arena.h"

#include <pthread.h>
#include <string.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/memory/heap.h"
#include "gpu/runtime.h"
#include "heap/allocator.h"

#define USUAL_POOL ((size_t)4 << 20)
// With the teams' parts, an offset in the arena then has 32 bits.
#define LARGEST_POOL ((size_t)2 << 30)
#define PART_ALIGNMENT 256
// However small the pool, every team that a PE can be in has a part if they are this large, and
// a few more have one whatever their size.
#define USUAL_MEMBERS 8
#define LARGE_TEAMS 64

struct tables {
    struct ferry_arena arena;
    struct ferry_staged_progress progress[TEAM_SLOTS];
    _Alignas(8) int32_t zeros[];
};

static size_t reserved;
static size_t pool_bytes;
static struct tables *on_device;

// Guards the two below.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct allocator allocator;
static struct {
    uint32_t at, bytes;
} parts[TEAM_SLOTS];

enum status stream_arena_reserve(const char *call, size_t bytes)
{
    if (gpu_runtime_is_started())
        return status_fail(STATUS_INVALID, call,
                           "the GPU heap has started, so its staging has a size already; make this "
                           "call before the first shmemg_malloc");
    if (bytes > LARGEST_POOL)
        return status_fail(STATUS_INVALID, call, "%zu bytes are too many; the limit is 2 GiB",
                           bytes);
    reserved = bytes;
    return STATUS_OK;
}

bool stream_arena_agree(void)
{
    size_t wanted = settings.stream_staging ? settings.stream_staging : reserved;
    size_t largest = gpu_job_largest(wanted ? wanted : USUAL_POOL);
    if (largest > LARGEST_POOL)
        return gpu_fail("FERRY_STREAM_STAGING is %zu bytes; the limit is 2G", largest);
    pool_bytes = round_up(largest, (size_t)FERRY_POOL_PARTS * PART_ALIGNMENT);
    return true;
}

// Two lists, and three rows of the shortest slots.
static size_t least_part(int members)
{
    size_t each = 2 * sizeof(struct ferry_span) + (size_t)3 * FERRY_SLOT_GRAIN;
    return round_up((size_t)members * each, ALLOCATOR_GRAIN);
}

static size_t usual_part(void)
{
    return max_size(least_part(job.n_pes < USUAL_MEMBERS ? job.n_pes : USUAL_MEMBERS),
                    round_up(pool_bytes / 8 / TEAM_SLOTS, ALLOCATOR_GRAIN));
}

size_t stream_arena_heap_bytes(void)
{
    return pool_bytes + TEAM_SLOTS * usual_part() + LARGE_TEAMS * least_part(job.n_pes);
}

bool stream_arena_create(void)
{
    on_device = gpu_allocate(sizeof(*on_device) + ((size_t)job.n_pes + 1) * sizeof(int32_t));
    if (!on_device)
        return false;
    allocator = (struct allocator){.origin = pool_bytes, .size = pool_bytes};
    allocator_grow(&allocator, stream_arena_heap_bytes(), true);
    const struct ferry_arena arena = {.base = gpu_library_block(GPU_BLOCK_ARENA),
                                      .part_bytes = (uint32_t)(pool_bytes / FERRY_POOL_PARTS),
                                      .zeros = on_device->zeros};
    return gpu.driver->copy(&on_device->arena, &arena, sizeof(arena));
}

void stream_arena_destroy(void)
{
    gpu_release(on_device);
    on_device = NULL;
    allocator_clear(&allocator);
    memset(parts, 0, sizeof(parts));
}

static void take_part(const struct team *team)
{
    size_t bytes = max_size(usual_part(), least_part(team->size));
    size_t at = allocator_take(&allocator, bytes, ALLOCATOR_GRAIN);
    if (at == ALLOCATOR_FULL)
        return;
    parts[team->slot].at = (uint32_t)at;
    parts[team->slot].bytes = (uint32_t)bytes;
}

enum status stream_arena_find(const char *call, const struct team *team, struct ferry_staged *step,
                              struct ferry_span **lists)
{
    assert(team->slot < TEAM_SLOTS);
    pthread_mutex_lock(&lock);
    if (!parts[team->slot].bytes)
        take_part(team);
    step->own_at = parts[team->slot].at;
    step->own_bytes = parts[team->slot].bytes;
    pthread_mutex_unlock(&lock);
    if (!step->own_bytes)
        return status_fail(STATUS_NO_MEMORY, call,
                           "this PE's other teams have left no staging for one of %d members; "
                           "destroy some, or set FERRY_STREAM_STAGING above %zu",
                           team->size, pool_bytes);
    step->arena = &on_device->arena;
    step->progress = &on_device->progress[team->slot];
    *lists = (void *)((char *)gpu_library_block(GPU_BLOCK_ARENA) + step->own_at);
    return STATUS_OK;
}

void stream_arena_give_back(const struct team *team)
{
    pthread_mutex_lock(&lock);
    if (parts[team->slot].bytes)
        allocator_give_back(&allocator, parts[team->slot].at);
    parts[team->slot].bytes = 0;
    pthread_mutex_unlock(&lock);
}
