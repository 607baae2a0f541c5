#include "gpu/kernels/state.h"

#include <assert.h>

#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "coll/slot.h"
#include "driver/cuda_loader.h"
#include "driver/gpu.h"
#include "gpu/job.h"
#include "gpu/kernels/barriers.h"
#include "gpu/kernels/contexts.h"
#include "gpu/kernels/modules.h"
#include "gpu/kernels/reports.h"
#include "gpu/kernels/staging.h"
#include "gpu/kernels/teams.h"
#include "gpu/runtime.h"
#include "proxy/engine.h"
#include "proxy/kernel_poll.h"
#include "proxy/long_wait.h"

// In device memory. The rings' counters follow it, and then the heap's table of peers.
struct device_area {
    struct ferry_device_state state;
    struct ferry_device_segment buffers[GPU_MAX_BUFFERS];
    _Alignas(CACHE_LINE) struct ferry_device_claims claims;
    struct ferry_staging_turns staging_turns;
    uint64_t syncs_begun[TEAM_SLOTS];
    uint64_t commands_flushed;
    _Alignas(CACHE_LINE) struct ferry_ring_counters counters[];
};

// In pinned memory.
struct pinned_block {
    struct ferry_device_mailbox mailbox;
    _Alignas(CACHE_LINE) uint64_t syncs_finished[TEAM_SLOTS];
    _Alignas(CACHE_LINE) char rings[];
};

static struct device_area *on_device;
static struct pinned_block *pinned;
static size_t pinned_bytes;
static struct ring_set *rings;
static uint32_t counters_in_use;
static bool job_flushes; // some GPU needs a flush
static bool all_direct;  // as in the state

static bool is_published[GPU_MAX_BUFFERS];
static char **buffer_peers[GPU_MAX_BUFFERS]; // in device memory

static size_t peer_table_bytes(void)
{
    return (size_t)job.n_pes * sizeof(char *);
}

static size_t default_counter_count(struct ring_shape shape)
{
    return round_up(shape.count, FERRY_COUNTERS_AT_ONCE);
}

static size_t counter_count(struct ring_shape shape)
{
    return default_counter_count(shape) + (size_t)settings.context_rings * shape.count +
           FERRY_COUNTERS_AT_ONCE;
}

// Whether kernels use their own instructions for atomics on a mapped PE. In host memory they can if
// those are atomic with the CPU's. FERRY_GPU_HEAP=pinned always leaves them to the proxy.
static bool has_direct_atomics(const struct gpu_mode *mode)
{
    if (mode->device)
        return mode->domain == DOMAIN_GPU;
    return gpu.device.host_atomics && settings.gpu_heap != GPU_HEAP_PINNED;
}

static uint64_t extent_from_origin(const struct segment *segment)
{
    assert(segment_extent(segment) >= segment->origin);
    return segment_extent(segment) - segment->origin;
}

static struct ferry_device_segment describe(const struct gpu_view *view, char *const *peers)
{
    const struct segment *segment = view->segment;
    uint32_t flags = segment->relayed ? 0 : FERRY_SEGMENT_PROXY_READS | FERRY_SEGMENT_PROXY_WRITES;
    if (peers)
        flags |= FERRY_SEGMENT_SYMMETRIC;
    if (peers && has_direct_atomics(view->mode))
        flags |= FERRY_SEGMENT_DIRECT_ATOMICS;
    if (segment->domain == DOMAIN_NIC)
        flags |= FERRY_SEGMENT_NIC_ATOMICS;
    return (struct ferry_device_segment){.start = segment->base + segment->origin,
                                         .extent = extent_from_origin(segment),
                                         .base = segment->base,
                                         .mapped = peers,
                                         .id = segment->id,
                                         .flags = flags};
}

static bool is_written_by_nic(const struct gpu_mode *mode)
{
    return mode->device && !mode->relayed;
}

// Whether the kernels of other PEs may read this PE's heap with their own loads.
static bool has_readers(void)
{
    for (int i = 0; i < job.n_local; i++)
        if (job.local_pes[i] != job.pe && gpu_job.peer_access[job.local_pes[i]] != PEER_ACCESS_NONE)
            return true;
    return false;
}

// Which readers need a flush before they can rely on seeing a NIC's writes. The ordering that the
// GPU reports covers only PCIe. With a coherent link to the CPU, the proxy's notice that the data
// has arrived takes another bus than the data did.
static enum ferry_flush_need needs_flush(const struct gpu_mode *mode)
{
    int order = cuda_gpu.abilities.nic_write_order;
    if (!is_written_by_nic(mode))
        return FERRY_FLUSH_FOR_NONE;
    if (order < CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER || gpu.device.host_atomics)
        return FERRY_FLUSH_FOR_ALL;
    return order < CU_GPU_DIRECT_RDMA_WRITES_ORDERING_ALL_DEVICES && has_readers()
               ? FERRY_FLUSH_FOR_PEERS
               : FERRY_FLUSH_FOR_NONE;
}

// The PEs whose GPUs a kernel's barrier flushes. Its members may read any that they map, and may
// then meet those that are no members in a barrier without a flush.
static struct members flushed_by_barriers(void)
{
    if (!job_flushes)
        return (struct members){0};
    return has_readers() ? team_in_slot(SLOT_WORLD)->node.members : (struct members){1, 0, &job.pe};
}

// `mapped` is by PE, and the state's heap is described already.
static void list_peers(struct ferry_device_state *state, char *const *mapped)
{
    for (int i = 0; i < FERRY_DEVICE_PEERS; i++)
        state->peers[i].pe = UINT32_MAX;
    state->all_direct = (state->heap.flags & FERRY_SEGMENT_DIRECT_ATOMICS) != 0;
    for (uint32_t pe = 0; pe < (uint32_t)job.n_pes; pe++) {
        struct ferry_device_peer *entry = &state->peers[pe % FERRY_DEVICE_PEERS];
        if (!mapped[pe])
            state->all_direct = false;
        else if (entry->pe != UINT32_MAX)
            state->has_unlisted_peers = true;
        else
            *entry =
                (struct ferry_device_peer){(uintptr_t)mapped[pe] - (uintptr_t)state->heap.base, pe};
    }
}

static bool upload(struct ring_shape shape)
{
    const struct gpu_view *heap = gpu_view_of(gpu_heap.segment);
    char **peers = (char **)(void *)(on_device->counters + counter_count(shape));
    counters_in_use = shape.count;
    struct ferry_device_state state = {
        .heap = describe(heap, peers),
        .default_context = {SHMEM_DEVICE_CTX_DEFAULT, pinned->rings, on_device->counters,
                            gpu_team_entry(team_in_slot(SLOT_DEVICE_WORLD))},
        .ring_count = shape.count,
        .log2_slots = (uint32_t)__builtin_ctz(shape.slots),
        .ring_slots = shape.slots,
        .ring_bytes = (uint32_t)ferry_ring_bytes(shape.slots),
        .needs_flush = needs_flush(heap->mode),
        .counters_in_use = counters_in_use,
        .team_count = TEAM_SLOTS,
        .registered = on_device->buffers,
        .teams = gpu_teams_table(),
        .barriers = gpu_barrier_tables(),
        .syncs_begun = on_device->syncs_begun,
        .syncs_finished = pinned->syncs_finished,
        .commands_flushed = job_flushes ? &on_device->commands_flushed : NULL,
        .staging.turns = &on_device->staging_turns,
        .claims = &on_device->claims,
        .mailbox = &pinned->mailbox,
        .stall_threshold_ns = long_wait_threshold(),
        .original = &on_device->state,
    };
    list_peers(&state, heap->peers);
    all_direct = state.all_direct;
    state.contexts = gpu_contexts_create(&state.default_context,
                                         on_device->counters + default_counter_count(shape));
    return state.contexts && gpu_staging_create(&state.staging) &&
           gpu.driver->copy((void *)peers, (const void *)heap->peers, peer_table_bytes()) &&
           gpu.driver->copy(&on_device->state, &state, sizeof(state));
}

bool gpu_state_create(void)
{
    job_flushes =
        gpu_job_largest(needs_flush(gpu_view_of(gpu_heap.segment)->mode) != FERRY_FLUSH_FOR_NONE);
    if (!gpu_teams_create())
        return false;
    struct ring_shape shape = engine_ring_shape();
    pinned_bytes = sizeof(*pinned) + shape.count * ferry_ring_bytes(shape.slots);
    pinned = gpu_allocate_pinned(pinned_bytes);
    if (!pinned)
        return gpu_fail("cannot pin %zu bytes for the rings: %s", pinned_bytes, gpu_error());
    on_device =
        gpu_allocate(sizeof(*on_device) + counter_count(shape) * sizeof(*on_device->counters) +
                     peer_table_bytes());
    return on_device && upload(shape);
}

void gpu_state_destroy(void)
{
    for (size_t slot = 0; slot < GPU_MAX_BUFFERS; slot++) {
        gpu_release((void *)buffer_peers[slot]);
        buffer_peers[slot] = NULL;
    }
    gpu_staging_destroy();
    gpu_contexts_destroy();
    gpu_teams_destroy();
    gpu_release(on_device);
    gpu_release_pinned(pinned, pinned_bytes);
    on_device = NULL;
    pinned = NULL;
}

const struct ferry_device_state *gpu_state_attach(void)
{
    assert(on_device && !rings);
    coll_start_device(pinned->syncs_finished, TEAM_SLOTS, flushed_by_barriers());
    if (job_flushes)
        engine_start_read_backs();
    gpu_reports_watch(&pinned->mailbox, &on_device->claims);
    rings = engine_attach_rings(&device_context, pinned->rings);
    // Where the heap needs no command, a kernel's waits would only be slowed.
    static const struct gpu_engine engine = {kernel_poll_run, kernel_poll_stop};
    if (gpu.driver->lend_engine && !all_direct)
        gpu.driver->lend_engine(&engine);
    return &on_device->state;
}

void gpu_state_detach(const char *call)
{
    if (gpu.driver->lend_engine)
        gpu.driver->lend_engine(NULL);
    engine_stop_read_backs();
    gpu_contexts_detach(call);
    engine_detach_rings(call, rings);
    gpu_reports_unwatch();
    coll_stop_device();
    rings = NULL;
}

bool gpu_state_quiet_is_fence(void)
{
    return all_direct && !job_flushes;
}

void gpu_state_publish_heap_extent(void)
{
    uint64_t extent = extent_from_origin(gpu_heap.segment);
    gpu_must_copy(NULL, &on_device->state.heap.extent, &extent, sizeof(extent));
    gpu_modules_raise_extent(extent);
}

bool gpu_state_use_counters(const struct ferry_ring_counters *first)
{
    uint32_t end = (uint32_t)(first - on_device->counters) + engine_ring_shape().count;
    if (end <= counters_in_use)
        return true;
    if (!gpu.driver->copy(&on_device->state.counters_in_use, &end, sizeof(end)))
        return false;
    counters_in_use = end;
    return true;
}

// Kernels look through this many entries for any address outside the heap.
static bool publish_count(void)
{
    uint32_t count = GPU_MAX_BUFFERS;
    while (count > 0 && !is_published[count - 1])
        count--;
    return gpu.driver->copy(&on_device->state.registered_count, &count, sizeof(count));
}

static bool upload_peers(uint32_t slot, const struct gpu_view *view)
{
    // Tables are kept for the next buffer: freeing one would wait for running kernels.
    if (!buffer_peers[slot])
        buffer_peers[slot] = (char **)gpu_allocate(peer_table_bytes());
    return buffer_peers[slot] && gpu.driver->copy((void *)buffer_peers[slot],
                                                  (const void *)view->peers, peer_table_bytes());
}

bool gpu_state_publish_buffer(uint32_t slot, const struct gpu_view *view)
{
    assert(slot < GPU_MAX_BUFFERS && !is_published[slot]);
    bool symmetric = !view->segment->local_only;
    if (symmetric && !upload_peers(slot, view))
        return false;
    struct ferry_device_segment entry = describe(view, symmetric ? buffer_peers[slot] : NULL);
    // A running kernel takes an entry whose extent is not 0 to be complete, so that is written
    // last.
    uint64_t extent = entry.extent;
    entry.extent = 0;
    is_published[slot] = true;
    return gpu.driver->copy(&on_device->buffers[slot], &entry, sizeof(entry)) &&
           gpu.driver->copy(&on_device->buffers[slot].extent, &extent, sizeof(extent)) &&
           publish_count();
}

void gpu_state_withdraw_buffer(uint32_t slot)
{
    if (!is_published[slot])
        return;
    is_published[slot] = false;
    // These fail only when the GPU is gone, and its kernels with it.
    const uint64_t unused = 0;
    gpu.driver->copy(&on_device->buffers[slot].extent, &unused, sizeof(unused));
    publish_count();
}
