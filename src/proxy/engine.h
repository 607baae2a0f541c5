// The engine gives operations to the transport, serves peers' requests and counts completions. It
// is a function (shard_progress), not a thread: host threads run it while they wait, and proxy
// threads run it the rest of the time.
//
// This header is for the layers above. src/runtime starts and stops the engine, src/gpu attaches
// kernels' rings, and src/coll, src/msg and src/gpu add tasks. They call from host threads, with no
// shard's lock held, except where a comment says otherwise. Host operations are in access.h.
//
// A kernel's put takes this way through the folder:
// - proxy.c: a proxy thread calls shard_progress (shard.c) in a loop.
// - ring.c: ring_consume finds the command in its slot, and posts it directly if it is simple.
// - command.c: checks any other command, and makes it a struct operation.
// - path.c: turns the segment and offset into a key, keeps the order, and calls the transport.
// - serve.c: at the target, performs whatever had to travel as an active message.
// - ring.c: ring_retire publishes that the command is complete, which ends a kernel's quiet.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"
#include "heap/segment.h"
#include "proxy/context.h"

// Collective. The control segment exists, and the transport has started.
void engine_start(void);
// Collective, and every operation is complete. After a failure it waits for no PE.
void engine_stop(void);

// Does nothing unless the job has failed. Otherwise, on return the engine will never again read or
// write a local buffer, serve a request or step a task, and it takes no more operations. Whoever
// tells the program of the failure calls this first. Any thread may, at any time, but not a task.
void engine_halt(void);

// Kernels are let go after a failure, once the engine has halted and the other PEs have been told.
// The first proxy then ends their waits on every ring, and calls `release`, which must not call
// CUDA. It does both again whenever it wakes, as it does for this call and for new rings. Once the
// call with NULL has returned, `release` is not running.
void engine_on_halt(void (*release)(void));

// Keeps the proxy threads to those of their CPUs that are near a NUMA node.
void engine_move_proxies(int numa_node);

// segment_destroy while the engine runs. Every operation on the segment is complete.
void engine_destroy_segment(struct segment *segment);

enum task_state {
    TASK_IDLE,    // has nothing to do
    TASK_WAITING, // has work that it cannot advance now, so keep polling it
    TASK_ADVANCED
};

// A task is work that spans several turns of the engine, such as a kernel's barrier. It is a state
// machine that the first proxy, or a waiting host thread, steps with no shard's lock held. Steps
// never overlap. A step never waits and never calls CUDA.
struct engine_task {
    enum task_state (*step)(struct engine_task *task);
    struct engine_task *next;
};

void engine_add_task(struct engine_task *task);
// On return the task is not running, and will not run again.
void engine_remove_task(struct engine_task *task);
// Makes the first proxy step its tasks soon. Safe from any thread, with any lock held.
void engine_wake_tasks(void);
// The same for a task that now waits for the network. A proxy that has left the polling to host
// threads stays parked, since they step the tasks too.
void engine_resume_tasks(void);
// Collective over the node. A waiting task is stepped whenever this PE signals its own doorbell for
// WAKE_FOR_LIBRARY. After this call, that also holds when a node peer signals it.
void engine_let_peers_wake_tasks(void);

// Sets the handler for a kernel's FERRY_OP_SYNC, which starts a barrier. The handler runs under a
// shard's lock, so it only queues the barrier for a task. It returns false for an unknown team.
void engine_on_sync(bool (*start_sync)(uint64_t team));

// A device context's rings lie one after another in zeroed, pinned memory, each of
// ferry_ring_bytes(slots). Commands for a PE go to ring (pe % count); those for no PE, to any.
struct ring_shape {
    uint32_t count;
    uint32_t slots;
};

struct ring_shape engine_ring_shape(void);
// From here on the engine consumes these rings, and sends their commands on the context's channel.
struct ring_set *engine_attach_rings(struct context *context, void *memory);
// Completes the commands in the rings, and frees the set. No kernel may use them any more. On
// an error the set is freed too.
enum status engine_detach_rings(const char *call, struct ring_set *rings);

// Wakes the proxies because a kernel is about to be launched, unless recent launches have used no
// ring. Safe from any thread, except during engine_start and engine_stop.
void engine_note_launch(void);

// From the one call to the other, quiets read back the GPU heaps that they have written to
// (read_back.h). Every PE's heap has to exist meanwhile.
void engine_start_read_backs(void);
void engine_stop_read_backs(void);

// Waits until every command that a kernel has published so far is complete, and read back.
enum status engine_drain_rings(const char *call);
