#include "gpu/memory/heap.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/kernels/barriers.h"
#include "gpu/kernels/staging.h"
#include "gpu/kernels/state.h"
#include "gpu/kernels/teams.h"
#include "gpu/memory/heap_memory.h"
#include "gpu/runtime.h"
#include "gpu/streams/arena.h"
#include "net/select.h"

// Far beyond any memory, and small enough to reserve address space for.
#define LARGEST_HEAP ((size_t)1 << 42)
#define LIBRARY_BLOCK_ALIGNMENT 256
// The origin is a multiple of this, so that the program's blocks keep their place in huge pages.
#define HUGE_PAGE ((size_t)2 << 20)

struct heap gpu_heap;

static const struct gpu_heap_memory *memory_kind;
static size_t library_offsets[GPU_LIBRARY_BLOCKS + 1]; // the last is the end

size_t gpu_heap_limit(size_t memory, size_t granule)
{
    if (settings.gpu_heap_size)
        return round_up(min_size(settings.gpu_heap_size, LARGEST_HEAP), granule);
    return memory / granule * granule;
}

static bool grow(struct heap *heap, size_t extent, struct net_reason *why)
{
    if (!memory_kind->grow(round_up(extent, heap->granule))) {
        snprintf(why->text, sizeof(why->text), "%s", gpu_error());
        return false;
    }
    gpu_state_publish_heap_extent();
    return true;
}

static void zero(void *dest, size_t length)
{
    if (!gpu_heap.segment->device)
        memset(dest, 0, length);
    else if (!gpu.driver->zero(dest, length))
        job_fail(STATUS_SYSTEM, "shmemg_calloc", "cannot clear %zu bytes: %s", length, gpu_error());
}

// Its blocks are never resized, and so never copied.
static const struct heap_backing backing = {.grow = grow, .zero = zero};

// Returns the bytes that they take together, which all PEs find alike.
static size_t place_library_blocks(const struct gpu_mode *mode)
{
    const size_t bytes[GPU_LIBRARY_BLOCKS] = {
        [GPU_BLOCK_BARRIERS] = gpu_barriers_heap_bytes(),
        [GPU_BLOCK_TEAMS] = gpu_teams_heap_bytes(),
        [GPU_BLOCK_STAGING] = gpu_staging_heap_bytes(mode),
        [GPU_BLOCK_ARENA] = stream_arena_heap_bytes(),
    };
    for (int i = 0; i < GPU_LIBRARY_BLOCKS; i++)
        library_offsets[i + 1] = library_offsets[i] + round_up(bytes[i], LIBRARY_BLOCK_ALIGNMENT);
    return library_offsets[GPU_LIBRARY_BLOCKS];
}

static bool zero_library_blocks(void)
{
    return gpu_heap.starts_zeroed ||
           gpu.driver->zero(gpu_heap.segment->base, library_offsets[GPU_LIBRARY_BLOCKS]);
}

void *gpu_library_block(enum gpu_library_block block)
{
    assert(memory_kind && block < GPU_LIBRARY_BLOCKS);
    size_t offset = library_offsets[block];
    return offset < library_offsets[block + 1] ? gpu_heap.segment->base + offset : NULL;
}

static bool open_in(const struct gpu_mode *mode)
{
    assert(!memory_kind);
    if (!gpu_mode_start(mode))
        return false;
    gpu_heap = (struct heap){.name = "GPU heap",
                             .variable = "SHMEM_DEVICE_SYMMETRIC_SIZE",
                             .backing = &backing,
                             .origin = round_up(place_library_blocks(mode), HUGE_PAGE),
                             .fixed = settings.gpu_heap_size != 0};
    memory_kind = mode->device ? &gpu_heap_device : &gpu_heap_pinned;
    if (memory_kind->open(&gpu_heap, mode) && gpu_agree(zero_library_blocks())) {
        if (gpu_heap.fixed)
            gpu_heap.limit = gpu_heap.origin + gpu_heap_limit(0, ALLOCATOR_GRAIN);
        gpu_heap.segment->origin = gpu_heap.origin;
        heap_open(&gpu_heap);
        log_debug("GPU heap on %s: mode %s (%s)", gpu.device.name, mode->name, mode->description);
        return true;
    }
    memory_kind->close();
    memory_kind = NULL;
    return false;
}

// Why the access modes tried so far were rejected.
struct rejections {
    char failure[GPU_ERROR_BYTES]; // of the first mode that fitted but did not start
    char lacks[GPU_ERROR_BYTES];   // what the others lacked
};

static void note_lack(struct rejections *rejections)
{
    if (strstr(rejections->lacks, gpu_error()))
        return;
    size_t used = strlen(rejections->lacks);
    snprintf(rejections->lacks + used, sizeof(rejections->lacks) - used, "%s%s", used ? "; " : "",
             gpu_error());
}

static bool try_mode(const struct gpu_mode *mode, struct rejections *rejections)
{
    if (!gpu_mode_is_allowed(mode))
        return false;
    if (!gpu_mode_fits_job(mode)) {
        note_lack(rejections);
        return false;
    }
    if (open_in(mode))
        return true;
    if (!rejections->failure[0])
        snprintf(rejections->failure, sizeof(rejections->failure), "mode %s failed: %.400s",
                 mode->name, gpu_error());
    return false;
}

// Collective. A NIC that should reach the GPU and does not is a failure, which users can mend.
static void note_refusal(struct rejections *rejections)
{
    if (!gpu_agree(!net_gpu_refusal.text[0] || gpu_fail("%s", net_gpu_refusal.text)) &&
        !rejections->failure[0])
        snprintf(rejections->failure, sizeof(rejections->failure), "%s", gpu_error());
}

static const char *main_cause(const struct rejections *rejections)
{
    return rejections->failure[0] ? rejections->failure : rejections->lacks;
}

static void announce(const char *call, const struct gpu_mode *mode,
                     const struct rejections *rejections)
{
    if (job.pe != 0 || job_has_failed())
        return;
    if (!mode->device && settings.gpu_heap == GPU_HEAP_AUTO)
        log_notice(call, "the GPU heap falls back to pinned host memory, which is slower (%s)",
                   main_cause(rejections));
    else if (rejections->failure[0])
        log_notice(call, "the GPU heap falls back to mode %s (%s)", mode->name,
                   rejections->failure);
}

bool gpu_heap_open(const char *call)
{
    // The executor's device memory is host memory, whatever FERRY_GPU_HEAP asks for.
    if (gpu_job.has_executor)
        return open_in(&gpu_modes[MODE_PINNED]);
    struct rejections rejections = {"", ""};
    for (const struct gpu_mode *mode = gpu_modes; mode < gpu_modes + GPU_MODES; mode++) {
        if (try_mode(mode, &rejections)) {
            announce(call, mode, &rejections);
            return true;
        }
        log_debug("GPU heap: not mode %s: %s", mode->name, gpu_error());
        if (mode == &gpu_modes[MODE_GDRCOPY_NIC] && gpu_mode_is_allowed(mode))
            note_refusal(&rejections);
    }
    return gpu_fail(
        "the heap cannot be in device memory (%.350s); FERRY_GPU_HEAP=auto would put it "
        "in pinned host memory",
        main_cause(&rejections));
}

void gpu_heap_close(void)
{
    if (!memory_kind)
        return;
    heap_close(&gpu_heap);
    memory_kind->close();
    memory_kind = NULL;
}
