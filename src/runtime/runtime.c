#include "runtime/runtime.h"

#include <assert.h>
#include <stdlib.h>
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
#include "coll/coll.h"
#include "diag/observe.h"
#include "diag/watchdog.h"
#include "gpu/runtime.h"
#include "heap/shared.h"
#include "heap/static_data.h"
#include "msg/msg.h"
#include "proxy/doorbell.h"
#include "proxy/engine.h"

static unsigned starts; // calls of runtime_start that no runtime_stop has matched

static size_t control_bytes(void)
{
    return CONTROL_RESERVED_BYTES + coll_control_bytes() + msg_control_bytes();
}

static void start_control_segment(const char *call)
{
    size_t size = control_bytes();
    int descriptor = shared_create("ferry-control", size);
    struct segment *segment = segment_create(SEGMENT_CONTROL, shared_map(descriptor, size));
    symmetric_map_peers(segment, descriptor, size);
    close(descriptor);
    struct net_reason why;
    if (!symmetric_extend(segment, size, NULL, &why))
        fatal(call, "cannot register the library's own memory (%zu bytes): %s", size, why.text);
}

static void stop_control_segment(void)
{
    struct segment *segment = &segments[SEGMENT_CONTROL];
    symmetric_unmap_peers(segment, control_bytes());
    segment_destroy(segment);
    shared_unmap(segment->base, control_bytes());
}

static bool is_same_everywhere(uint64_t own)
{
    uint64_t *all = boot_gather(&own, sizeof(own));
    bool same = true;
    for (int pe = 0; pe < job.n_pes; pe++)
        same &= all[pe] == own;
    free(all);
    return same;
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
        fatal(NULL, "cannot register the program's static data: %s", why.text);
}

static void start_static_segment(const struct static_data *data)
{
    struct segment *segment = segment_create(SEGMENT_STATIC, data->base);
    static_data_set_symmetric(all_run_this_program(data));
    if (!static_data_is_symmetric())
        log_debug("the PEs run different programs, so only their heaps are symmetric");
    else if (data->size)
        publish_static_data(segment, data->size);
}

// The first step of a global exit. From here on every call of the library goes to runtime_reject.
static void begin_global_exit(int status)
{
    runtime_close_for_exit();
    monitor_announce_exit(status);
}

static void start(const char *call)
{
    // This process alone.
    failure_begin_job();                     // from here on the job can fail
    process_begin_setup();                   // notes what set-up may change in the process
    global_exit_on_begin(begin_global_exit); // what shmem_global_exit does first
    settings_load(call);                     // reads the environment

    // Wire-up: the PEs find each other, and can then exchange what the other steps need.
    boot_connect(call);   // learns this PE's number, and connects the PEs by sockets
    watchdog_start(call); // from here on a hang is reported
    boot_start(call);     // learns which PEs share a node, and derives the job's secret

    // The transport. Its links are made later, each on first use.
    gpu_runtime_prepare();  // notes the GPU, so that the nearest NIC is chosen
    net_start(call);        // agrees on verbs, libfabric or TCP, and opens the NICs
    observe_start(call);    // statistics, the trace and NVTX
    trace_span_begin(call); // the rest shows in the trace

    // Symmetric memory: node peers map the shared segments, and keys are exchanged for what the
    // transport registers. A heap does both as it grows. The GPU heap starts later, in
    // gpu_runtime_start.
    start_control_segment(call);                 // the library's own signals and buffers
    start_static_segment(static_data_prepare()); // the program's global variables
    host_heap_start();                           // what shmem_malloc allocates from

    // Communication. The engine's exchange of TCP ports is also the barrier after which every PE's
    // segments are usable.
    engine_start();          // opens the endpoints, and starts the proxy threads
    coll_start();            // the predefined teams, and the barrier
    checked_barrier_start(); // the check that PEs make the same collective allocations
    watchdog_note_running(); // hang reports cover every wait from here on
    trace_span_end();
    process_end_setup();
    runtime_open(job.n_pes); // the entry points accept calls
}

static void stop(const char *call)
{
    // A barrier, which also checks that every PE is finalizing.
    checked_barrier(call, (struct checked_call){.kind = CHECKED_FINALIZE});

    // What still needs the engine.
    msg_stop(call);               // two-sided messages, and their progress thread
    runtime_run_stop_steps(call); // what started on demand: contexts, buffers, the GPU heap
    watchdog_stop();
    coll_stop();     // closes every team
    runtime_close(); // the entry points reject calls

    // Communication.
    engine_stop();      // ends the proxy threads, and closes the links
    observe_stop(call); // prints the statistics, and finishes the trace

    // Symmetric memory, which no peer can reach any more, and then the layers below it.
    host_heap_stop();
    segment_destroy(&segments[SEGMENT_STATIC]);
    stop_control_segment();
    net_stop();        // closes the NICs
    boot_stop();       // the last barrier: after it, a PE's exit is no failure
    process_restore(); // puts back the limits that set-up raised
    failure_end_job();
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

void runtime_start(const char *call)
{
    global_exit_interrupt(call);
    if (starts++ == 0) {
        start(call);
        return;
    }
    runtime_require(call);
    join_require_same_environment(call);
    coll_barrier_all(call);
}

void runtime_stop(const char *call)
{
    runtime_require(call);
    assert(starts > 0);
    if (--starts == 0)
        stop(call);
    else
        coll_barrier_all(call);
}
