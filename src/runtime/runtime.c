#include "runtime/runtime.h"

#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "alloc/checked_barrier.h"
#include "alloc/heap.h"
#include "alloc/symmetric.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/process.h"
#include "base/runtime_state.h"
#include "base/settings.h"
#include "base/span.h"
#include "boot/boot.h"
#include "boot/join.h"
#include "boot/monitor.h"
#include "coll/backlog.h"
#include "coll/coll.h"
#include "coll/slot.h"
#include "diag/observe.h"
#include "diag/watchdog.h"
#include "gpu/runtime.h"
#include "heap/shared.h"
#include "heap/static_data.h"
#include "msg/msg.h"
#include "proxy/doorbell.h"
#include "proxy/engine.h"

static unsigned starts;          // calls of runtime_start that no runtime_stop has matched
static const char *current_call; // the program's, while it starts or stops the library

// The spare team slots come last in the control segment.
static size_t spare_slots_offset(void)
{
    return round_up(CONTROL_RESERVED_BYTES + coll_control_bytes() + msg_control_bytes(),
                    CACHE_LINE);
}

static size_t control_bytes(void)
{
    return spare_slots_offset() + slots_spare_bytes();
}

// Returns how much of the control segment to register. Where that pins it, the spare slots are
// relayed instead, and cost no memory until they are used.
static size_t place_spare_slots(const struct segment *control)
{
    if (net.abilities.follows_pages)
        return control_bytes();
    struct segment *relayed = segment_create(SEGMENT_CONTROL_RELAYED, control->base);
    memcpy((void *)relayed->mapped, (const void *)control->mapped,
           (size_t)job.n_pes * sizeof(char *));
    relayed->relayed = true;
    segment_set_extent(relayed, control_bytes());
    return spare_slots_offset();
}

static void start_control_segment(void)
{
    slots_start(spare_slots_offset());
    size_t size = control_bytes();
    int descriptor = shared_create("ferry-control", size);
    struct segment *segment = segment_create(SEGMENT_CONTROL, shared_map(descriptor, size));
    symmetric_map_peers(segment, descriptor, size);
    if (descriptor >= 0)
        close(descriptor);
    size = place_spare_slots(segment);
    struct net_reason why;
    if (!symmetric_extend(segment, size, NULL, &why))
        job_fail(STATUS_SYSTEM, current_call,
                 "cannot register the library's own memory (%zu bytes): %s", size, why.text);
}

static void stop_control_segment(void)
{
    struct segment *segment = &segments[SEGMENT_CONTROL];
    segment_destroy(&segments[SEGMENT_CONTROL_RELAYED]);
    symmetric_unmap_peers(segment, control_bytes());
    segment_destroy(segment);
    shared_unmap(segment->base, control_bytes());
}

static bool is_same_everywhere(uint64_t own)
{
    return boot_all_same(&own, sizeof(own));
}

// Equal build IDs save reading the whole program.
static bool all_run_this_program(const struct static_data *data)
{
    if (job.n_pes == 1)
        return true;
    if (!is_same_everywhere(data->size))
        return false;
    return (is_same_everywhere(data->build_id) && data->build_id) ||
           is_same_everywhere(static_data_digest_program());
}

// The program may replace pages of its data, as MADV_DONTNEED and mmap do, and a NIC would go on
// using those that it pinned. So with such a transport the segment is relayed: the target's proxy
// copies for its peers. On-demand paging does not help, as after a page fault a read can wait for
// the connection's whole timeout.
static void publish_static_data(struct segment *segment, size_t size)
{
    if (settings.direct)
        segment->mapped[job.pe] = segment->base;
    segment->relayed = !net.abilities.follows_pages;
    struct net_reason why;
    if (!symmetric_extend(segment, size, NULL, &why))
        job_fail(STATUS_SYSTEM, NULL, "cannot register the program's static data: %s", why.text);
}

static void start_static_segment(void)
{
    const struct static_data *data = static_data_prepare();
    struct segment *segment = segment_create(SEGMENT_STATIC, data->base);
    static_data_set_symmetric(all_run_this_program(data));
    if (!static_data_is_symmetric())
        log_debug("the PEs run different programs, so only their heaps are symmetric");
    else if (data->size)
        publish_static_data(segment, data->size);
}

static void stop_static_segment(void)
{
    segment_destroy(&segments[SEGMENT_STATIC]);
}

// The first step of a global exit. From here on every call of the library is refused.
static void begin_global_exit(int status)
{
    runtime_close_for_exit();
    monitor_announce_exit(status);
}

static void load_settings(void)
{
    settings_load(current_call);
}

static void connect_pes(void)
{
    boot_connect(current_call);
}

static bool has_watchdog;

static void start_watchdog(void)
{
    watchdog_start(current_call);
    has_watchdog = true;
}

static void stop_watchdog(void)
{
    if (has_watchdog)
        watchdog_stop();
    has_watchdog = false;
}

static void learn_job(void)
{
    boot_start(current_call);
}

static void start_transport(void)
{
    gpu_runtime_prepare(); // notes the GPU, so that the nearest NIC is chosen
    net_start(current_call);
}

static void start_observing(void)
{
    observe_start(current_call);
    trace_span_begin(current_call); // the rest shows in the trace
}

static void stop_observing(void)
{
    observe_stop(current_call);
}

static void open_library(void)
{
    trace_span_end();
    runtime_open(job.n_pes);
}

// A step that meets an error makes the job fail, and leaves what its `stop` can undo. In a failed
// job no `stop` waits for another PE.
static const struct step {
    void (*start)(void);
    void (*stop)(void); // or NULL
} steps[] = {
    // Wire-up: the PEs find each other, and can then exchange what the other steps need. Its stop
    // is the last barrier, after which a PE's exit is no failure.
    {load_settings, boot_stop},      // reads the environment
    {connect_pes, NULL},             // learns this PE's number, and connects the PEs by sockets
    {start_watchdog, stop_watchdog}, // from here on a hang is reported
    {learn_job, NULL},               // which PEs share a node, and the job's secret

    // The transport. Its links are made later, each on first use.
    {start_transport, net_stop},       // agrees on verbs, libfabric or TCP, and opens the NICs
    {start_observing, stop_observing}, // statistics, the trace and NVTX

    // Symmetric memory: node peers map the shared segments, and keys are exchanged for what the
    // transport registers. A heap does both as it grows. The GPU heap starts later, in
    // gpu_runtime_start.
    {start_control_segment, stop_control_segment}, // the library's own signals and buffers
    {start_static_segment, stop_static_segment},   // the program's global variables
    {host_heap_start, host_heap_stop},             // what shmem_malloc allocates from

    // Communication. The engine's exchange of TCP ports is also the barrier after which every PE's
    // segments are usable.
    {engine_start, engine_stop},   // the endpoints, and the proxy threads
    {coll_start, coll_stop},       // the predefined teams, and the barrier
    {checked_barrier_start, NULL}, // checks that PEs make the same collective allocations
    {watchdog_note_running,
     stop_watchdog},              // hang reports cover every wait, and read all of the above
    {open_library, runtime_close} // the entry points accept calls
};

// Undoes the first `count` steps. Returns the job's failure, which it clears.
static enum status undo_steps(size_t count)
{
    while (count--)
        if (steps[count].stop)
            steps[count].stop();
    process_restore(); // puts back the limits that set-up raised
    enum status status = failure_status(current_call);
    failure_end_job();
    return status;
}

static enum status start(const char *call)
{
    current_call = call;
    failure_begin_job();
    global_exit_on_begin(begin_global_exit);
    process_begin_setup(); // notes what set-up may change in the process
    size_t done = 0;
    while (done < COUNT_OF(steps) && !job_has_failed())
        steps[done++].start();
    process_end_setup();
    global_exit_interrupt(NULL);
    // Once the library is open, another thread may be using it.
    return done == COUNT_OF(steps) ? STATUS_OK : undo_steps(done);
}

static enum status stop(const char *call)
{
    current_call = call;
    backlog_stop(call); // collectives in the background, and their threads
    watchdog_note_finalizing();
    // A barrier, which also checks that every PE is finalizing.
    checked_barrier(call, (struct checked_call){.kind = CHECKED_FINALIZE});
    // What started on demand, and still needs the engine.
    msg_stop(call);               // two-sided messages, and their progress thread
    runtime_run_stop_steps(call); // contexts, buffers, the GPU heap
    return undo_steps(COUNT_OF(steps));
}

// Older programs just return from main. Wire-up's destructor, which runs later, then waits for the
// other PEs while the proxies go on serving them.
__attribute__((destructor)) static void leave_without_stopping(void)
{
    if (!runtime_runs_here())
        return;
    net.closing = true;
    observe_exit();
    watchdog_note_exit();
}

static enum status pass_barrier(const char *call)
{
    if (!job_has_failed())
        coll_barrier_all(call);
    return failure_status(call);
}

static enum status start_again(const char *call)
{
    enum status status = runtime_check(call);
    if (!status)
        status = join_check_same_environment(call);
    return status ? status : pass_barrier(call);
}

enum status runtime_start(const char *call)
{
    global_exit_interrupt(call);
    enum status status = starts ? start_again(call) : start(call);
    starts += !status;
    return status;
}

enum status runtime_stop(const char *call)
{
    assert(starts > 0);
    return --starts ? pass_barrier(call) : stop(call);
}
