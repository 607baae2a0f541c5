#include "gpu/kernels/contexts.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/settings.h"
#include "driver/gpu.h"
#include "ferry/ring.h"
#include "gpu/kernels/state.h"
#include "gpu/kernels/teams.h"
#include "proxy/engine.h"

// A full set of rings, which one or more device contexts use. There are FERRY_CONTEXT_RINGS sets.
// Each is allocated at its first use and then kept for later contexts, because unpinning memory
// would wait for running kernels.
struct shared_rings {
    struct context context;
    char *memory; // pinned; NULL until the first use
    struct ring_set *rings;
    int users;
};

struct entry {
    shmem_ctx_t handle; // SHMEM_CTX_INVALID while unused
    shmem_team_t team;
    struct shared_rings *shared;
};

// Guards the variables below.
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static struct ferry_device_context *on_device; // FERRY_DEVICE_CONTEXTS of them
static struct ferry_ring_counters *counters;   // in device memory, for each ring of each set
static struct shared_rings *pool;
static struct entry entries[FERRY_DEVICE_CONTEXTS]; // the first stands for the default context
static uintptr_t creations;

static size_t rings_bytes(void)
{
    struct ring_shape shape = engine_ring_shape();
    return shape.count * ferry_ring_bytes(shape.slots);
}

const struct ferry_device_context *
gpu_contexts_create(const struct ferry_device_context *default_context,
                    struct ferry_ring_counters *of_created)
{
    counters = of_created;
    pool = must_allocate((size_t)settings.context_rings, sizeof(*pool));
    on_device = gpu_allocate(FERRY_DEVICE_CONTEXTS * sizeof(*on_device));
    if (!on_device || !gpu.driver->copy(on_device, default_context, sizeof(*default_context)))
        return NULL;
    return on_device;
}

void gpu_contexts_detach(const char *call)
{
    for (struct shared_rings *shared = pool; shared < pool + settings.context_rings; shared++)
        if (shared->memory) {
            engine_detach_rings(call, shared->rings);
            context_close(&shared->context);
            gpu_release_pinned(shared->memory, rings_bytes());
        }
}

void gpu_contexts_destroy(void)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++)
        entries[i].handle = SHMEM_CTX_INVALID;
    gpu_release(on_device);
    free(pool);
    on_device = NULL;
    pool = NULL;
}

// Returns the set with the fewest users, attached to the engine, or NULL if there is no memory.
static struct shared_rings *choose_rings(void)
{
    struct shared_rings *best = pool;
    for (struct shared_rings *shared = pool; shared < pool + settings.context_rings; shared++)
        if (shared->users < best->users)
            best = shared;
    if (best->memory)
        return best;
    best->memory = gpu_allocate_pinned(rings_bytes());
    if (!best->memory)
        return NULL;
    context_open(&best->context);
    best->rings = engine_attach_rings(&best->context, best->memory);
    return best;
}

static size_t unused_entry(void)
{
    size_t index = 1;
    while (index < COUNT_OF(entries) && entries[index].handle)
        index++;
    return index;
}

// On failure gpu_error has the cause.
static bool open_entry(const struct team *team, shmem_ctx_t *ctx)
{
    if (!on_device)
        return gpu_fail("the GPU heap has not started; first call shmemg_malloc, or pass "
                        "SHMEM_DEVICE_KERNEL_INIT to shmem_init_thread");
    size_t index = unused_entry();
    if (index == COUNT_OF(entries))
        return gpu_fail("this PE has %zu, which is the limit; destroy some", index - 1);
    struct shared_rings *shared = choose_rings();
    if (!shared)
        return gpu_fail("cannot pin %zu bytes for its rings: %s", rings_bytes(), gpu_error());

    // The handle is odd, and a host context's is even. It holds the entry's index, and a serial
    // number that tells it from earlier handles of that entry.
    uintptr_t number = ++creations * FERRY_DEVICE_CONTEXTS + index;
    shmem_ctx_t handle = (shmem_ctx_t)(number * 2 + 1); // NOLINT(performance-no-int-to-ptr)
    size_t first_ring = (size_t)(shared - pool) * engine_ring_shape().count;
    struct ferry_device_context shown = {handle, shared->memory, counters + first_ring,
                                         gpu_team_entry(team)};
    if (!gpu_state_use_counters(shown.counters) ||
        !gpu.driver->copy(&on_device[index], &shown, sizeof(shown)))
        return false;
    entries[index] = (struct entry){handle, team_handle(team), shared};
    shared->users++;
    *ctx = handle;
    return true;
}

enum status gpu_context_open(const char *call, const struct team *team, shmem_ctx_t *ctx)
{
    *ctx = SHMEM_CTX_INVALID;
    pthread_mutex_lock(&table_lock);
    enum status refusal = on_device ? STATUS_NO_MEMORY : STATUS_INVALID;
    bool opened = open_entry(team, ctx);
    pthread_mutex_unlock(&table_lock);
    return opened ? STATUS_OK
                  : status_fail(refusal, call, "cannot create a device context: %s", gpu_error());
}

static struct entry *find(shmem_ctx_t ctx)
{
    struct entry *entry = &entries[(uintptr_t)ctx / 2 % FERRY_DEVICE_CONTEXTS];
    return ctx && entry->handle == ctx ? entry : NULL;
}

static void close_entry(const char *call, struct entry *entry)
{
    assert(entry->shared->users > 0);
    engine_drain_rings(call);
    entry->handle = SHMEM_CTX_INVALID;
    entry->shared->users--;
    const void *none = NULL;
    gpu_must_copy(call, (void *)&on_device[entry - entries].handle, (const void *)&none,
                  sizeof(none));
}

void gpu_context_close(const char *call, shmem_ctx_t ctx)
{
    pthread_mutex_lock(&table_lock);
    struct entry *entry = find(ctx);
    if (entry)
        close_entry(call, entry);
    pthread_mutex_unlock(&table_lock);
}

void gpu_contexts_close_for_team(const char *call, const struct team *team)
{
    pthread_mutex_lock(&table_lock);
    for (struct entry *entry = entries; entry < entries + COUNT_OF(entries); entry++)
        if (entry->handle && entry->team == team_handle(team))
            close_entry(call, entry);
    pthread_mutex_unlock(&table_lock);
}

shmem_team_t gpu_context_team(shmem_ctx_t ctx)
{
    if (ctx == SHMEM_DEVICE_CTX_DEFAULT)
        return SHMEM_DEVICE_TEAM_WORLD;
    pthread_mutex_lock(&table_lock);
    const struct entry *entry = find(ctx);
    shmem_team_t team = entry ? entry->team : SHMEM_TEAM_INVALID;
    pthread_mutex_unlock(&table_lock);
    return team;
}
