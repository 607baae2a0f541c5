// The general way for a kernel's command: checks it, makes it a struct operation, and performs that
// directly if this CPU maps the target, or else posts it to the target's path. ring.c calls this
// under the shard's lock. A kernel's stray store can damage a ring, so every field is checked.
#include "base/copy.h"
#include "base/failure.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "proxy/engine.h"
#include "proxy/ring.h"
#include "proxy/stats.h"
#include "proxy/strided.h"

static bool (*_Atomic sync_starter)(uint64_t team);

void engine_on_sync(bool (*start_sync)(uint64_t team))
{
    sync_starter = start_sync;
}

// Returns false, as does each function below that has called it.
static COLD bool reject(const struct ring *ring, const char *cause)
{
    struct ferry_command command = ferry_slot_decode(&ring->slots[ring->head & ring->mask]);
    job_fail(
        STATUS_SYSTEM, NULL,
        "a kernel's command (operation %u, PE %u, segment %u, offset %llu) %s; a stray store may "
        "have damaged the ring",
        command.opcode, command.pe, command.segment, (unsigned long long)command.offset, cause);
    return false;
}

static char *bounce_space(const struct ring *ring)
{
    return ring->bounce + (ring->head & ring->mask) * FERRY_BOUNCE_BYTES;
}

// Checks the command's target, and fills in its operation, as yet with no local side.
static bool begin_operation(const struct ring *ring, struct operation *operation,
                            const struct ferry_command *command, enum request_kind kind,
                            size_t length)
{
    struct segment *segment = &segments[command->segment];
    if (unlikely(command->pe >= (uint32_t)job.n_pes || shard_of((int)command->pe) != ring->shard))
        return reject(ring, "names a PE that its ring does not serve");
    if (unlikely(!length || !segment_holds(segment, command->offset, length) ||
                 segment->local_only))
        return reject(ring, "lies outside symmetric memory");
    *operation = (struct operation){.kind = kind,
                                    .order = command->ordered ? ORDER_THIS : ORDER_ANY,
                                    .remote = {segment, command->offset},
                                    .length = length};
    return true;
}

// The local side is the ring's bounce buffer: the kernel has copied a put's data there, or will
// fetch the reply from there.
static bool use_bounce_space(const struct ring *ring, struct operation *operation,
                             struct completion *completion)
{
    if (operation->length > FERRY_MAX_BOUNCED)
        return reject(ring, "is too long for the bounce space");
    operation->local = bounce_space(ring);
    completion->span = ferry_bounce_span((uint32_t)operation->length);
    completion->has_reply = operation->kind != REQUEST_PUT;
    return true;
}

// Spreads a bounced command's elements over the remote side, and checks that all lie inside.
static bool use_stride(const struct ring *ring, struct operation *operation,
                       const struct ferry_command *command)
{
    size_t width = command->width;
    if (operation->length % width)
        return reject(ring, "has no such width");
    strided_describe(operation, width, (ptrdiff_t)command->a, (ptrdiff_t)width);
    if (!segment_holds_strided(operation->remote.segment, operation->remote.offset,
                               operation->length, width,
                               operation->block ? operation->remote_step : width))
        return reject(ring, "lies outside symmetric memory");
    return true;
}

// The local side is at an address that the kernel gave. The transport uses it in place if it is
// registered. Otherwise the CPU copies it, so it has to be host memory.
static bool use_address(const struct ring *ring, struct operation *operation, uint64_t address)
{
    struct symmetric local = segment_lookup_local(address, operation->length);
    const struct segment *segment = local.segment;
    bool in_place = segment && segment->keys && !operation->remote.segment->relayed;
    if (!segment || (segment->device && !in_place))
        return reject(ring, "points at local memory that the proxy cannot reach");
    operation->local = segment->base + local.offset;
    operation->local_segment = in_place ? segment : NULL;
    return true;
}

// Performs the operation with the CPU, and returns true, if this CPU maps the target. An atomic on
// a node peer's pinned heap is an example. It declines if the local side is GPU memory, or if it
// could overtake operations that the transport has for that PE.
static bool apply_if_mapped(const struct ring *ring, const struct operation *operation, int pe)
{
    void *target = symmetric_mapped(operation->remote, pe);
    if (likely(!target))
        return false;
    const struct path *path = shard_find_path(ring->shard, ring->channel, pe);
    if ((path && path->active) || (operation->local_segment && operation->local_segment->device))
        return false;

    // A fence may lie between this command and the one before. Pairs with the acquire load with
    // which the target waits for this one.
    atomic_thread_fence(memory_order_release);
    if (operation->block)
        strided_apply(operation, target);
    else if (operation->kind == REQUEST_ATOMIC)
        atomic_apply(target, operation->atomic, operation->local);
    else if (operation->kind == REQUEST_PUT)
        copy_untorn(target, operation->local, operation->length);
    else
        copy_untorn(operation->local, target, operation->length);
    doorbell_signal(pe, WAKE_FOR_DATA);
    return true;
}

static void add_to_backlog(struct ring *ring, struct path *path, const struct operation *operation)
{
    struct backlog_entry *entry = &ring->backlog_entries[ring->head & ring->mask];
    *entry = (struct backlog_entry){*operation, NULL};
    // The source of a FERRY_OP_PUT_VALUE lies inside the operation, so point at the copy's.
    uintptr_t inside = (uintptr_t)operation->local - (uintptr_t)operation;
    if (inside < sizeof(*operation))
        entry->operation.local = (char *)&entry->operation + inside;
    if (settings.stats)
        stats_count_backlogged();
    *path->backlog_end = entry;
    path->backlog_end = &entry->next;
}

// Performs the operation or posts it. If the link does not take all of it, or the path has a
// backlog already, it joins that backlog, and commands for other PEs go on.
static void dispatch(struct ring *ring, struct operation *operation, int pe,
                     struct completion *completion)
{
    if (apply_if_mapped(ring, operation, pe))
        return;
    struct path *path = shard_path(ring->shard, ring->channel, pe);
    uint64_t epoch = ring->shard->ring_epochs[ring->channel];
    if (unlikely(path->ring_epoch != epoch)) {
        path->ring_epoch = epoch;
        operation->order = ORDER_FENCE;
    }
    completion->link = path->link;
    completion->sequence = NOT_POSTED;
    operation->sequence = &completion->sequence;
    path->from_rings = true;
    if (unlikely(path->backlog || !path_post(path, operation)))
        add_to_backlog(ring, path, operation);
}

static bool execute_put_value(struct ring *ring, const struct ferry_command *command,
                              struct completion *completion)
{
    if (unlikely(command->width > sizeof(command->a)))
        return reject(ring, "has no such width");
    struct operation operation;
    if (!begin_operation(ring, &operation, command, REQUEST_PUT, command->width))
        return false;
    operation.atomic.operand = command->a; // a put has no other use for this field
    operation.local = (char *)&operation.atomic.operand;
    if (command->ordered)
        operation.order = ORDER_SET;
    dispatch(ring, &operation, (int)command->pe, completion);
    return true;
}

// The command at the head will be complete only after a read-back. ring_retire does that, once the
// earlier commands allow it.
static void ask_for_read_back(struct ring *ring)
{
    ring->read_back.first = min_size(ring->read_back.first, ring->head);
    ring->read_back.last = ring->head;
}

static bool execute_atomic(struct ring *ring, const struct ferry_command *command,
                           struct completion *completion)
{
    struct operation operation;
    if (!begin_operation(ring, &operation, command, REQUEST_ATOMIC, command->width))
        return false;
    const struct segment *segment = operation.remote.segment;
    if (unlikely(
            segment->domain == DOMAIN_GPU ||
            !atomic_is_valid(segment->base + command->offset, command->atomic, command->width)))
        return reject(ring, "is no atomic that the proxy can perform");
    operation.atomic = (struct atomic_op){command->atomic, command->width, command->a, command->b};
    bool fetches = command->opcode == FERRY_OP_FETCH;
    if (fetches && !use_bounce_space(ring, &operation, completion))
        return false;
    // After a fence, the kernel may set this signal by a store, which must not land first.
    if (!fetches && segment->domain == DOMAIN_NIC && is_on_node((int)command->pe))
        ask_for_read_back(ring);
    dispatch(ring, &operation, (int)command->pe, completion);
    return true;
}

static bool execute_transfer(struct ring *ring, const struct ferry_command *command,
                             enum request_kind kind, struct completion *completion)
{
    bool bounced = command->opcode != FERRY_OP_PUT && command->opcode != FERRY_OP_GET;
    bool strided = bounced && command->width && command->b;
    // Only a strided command's first element lies at its offset. use_stride checks the rest.
    struct operation operation;
    if (!begin_operation(ring, &operation, command, kind, strided ? command->width : command->b))
        return false;
    operation.length = command->b;
    bool has_local_side = bounced ? use_bounce_space(ring, &operation, completion)
                                  : use_address(ring, &operation, command->a);
    if (!has_local_side || (strided && !use_stride(ring, &operation, command)))
        return false;
    dispatch(ring, &operation, (int)command->pe, completion);
    return true;
}

// Reads this PE's own GPU heap through the NIC. On PCIe a read cannot pass earlier writes, so once
// it completes, what the NIC has written before is in GPU memory.
static bool execute_flush(struct ring *ring, struct completion *completion)
{
    if (!segment_extent(&segments[SEGMENT_GPU]))
        return reject(ring, "needs a GPU heap");
    struct operation operation = {.kind = REQUEST_GET,
                                  .remote = {&segments[SEGMENT_GPU], 0},
                                  .length = sizeof(uint64_t),
                                  .local = bounce_space(ring)};
    dispatch(ring, &operation, job.pe, completion);
    return true;
}

// Only queues the barrier (src/coll/device.c). The kernel waits for a count, not for this command.
static bool execute_sync(const struct ring *ring, uint64_t team)
{
    bool (*start_sync)(uint64_t) = sync_starter;
    return (start_sync && start_sync(team)) || reject(ring, "names no team");
}

bool ring_execute_command(struct ring *ring, const struct ferry_slot *slot)
{
    struct ferry_command command = ferry_slot_decode(slot);
    struct completion *completion = &ring->completions[ring->head & ring->mask];
    *completion = (struct completion){.span = 1};
    switch (command.opcode) {
    case FERRY_OP_PUT_VALUE:
        return execute_put_value(ring, &command, completion);
    case FERRY_OP_ATOMIC:
    case FERRY_OP_FETCH:
        return execute_atomic(ring, &command, completion);
    case FERRY_OP_PUT:
    case FERRY_OP_PUT_BOUNCED:
        return execute_transfer(ring, &command, REQUEST_PUT, completion);
    case FERRY_OP_GET:
    case FERRY_OP_GET_BOUNCED:
        return execute_transfer(ring, &command, REQUEST_GET, completion);
    case FERRY_OP_FENCE:
        ring->shard->ring_epochs[ring->channel]++;
        return true;
    case FERRY_OP_SYNC:
        return execute_sync(ring, command.a);
    case FERRY_OP_FLUSH:
        return execute_flush(ring, completion);
    case FERRY_OP_READ_BACK:
        ask_for_read_back(ring);
        return true;
    default:
        return reject(ring, "is no command");
    }
}
