// Consumes a ring's commands, and publishes their completion. A command takes the first of three
// ways that suits it:
// - post_alike: consecutive puts or atomics that differ only in offset and value, at once.
// - post_quickly: one put or atomic that carries its value.
// - execute_head: any command, with every check, through command.c.
#include "proxy/ring.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "proxy/read_back.h"
#include "proxy/stats.h"

// Long enough to spread the cost of a poll, short enough to keep the other rings moving.
#define BATCH 512

void ring_open(struct ring *ring, struct shard *shard, int channel, void *memory, uint32_t slots)
{
    assert(slots > 0 && (slots & (slots - 1)) == 0);
    struct ferry_ring_status *status = memory;
    *ring = (struct ring){.shard = shard,
                          .channel = channel,
                          .log2_slots = (uint32_t)__builtin_ctz(slots),
                          .mask = slots - 1,
                          .status = status,
                          .read_back.first = UINT64_MAX,
                          .slots = (struct ferry_slot *)(status + 1),
                          .bounce = (char *)memory + ferry_ring_bounce_offset(slots),
                          .completions = must_allocate(slots, sizeof(struct completion)),
                          .backlog_entries = must_allocate(slots, sizeof(struct backlog_entry))};
}

void ring_close(struct ring *ring)
{
    free(ring->completions);
    free(ring->backlog_entries);
}

static inline uint64_t load_word(const struct ring *ring, uint64_t position, int word)
{
    // Pairs with the fence that a producer makes before it stores the slot of a command with data
    // elsewhere (device/put.cuh and bounce.cuh), or with the one in Ring::release.
    return __atomic_load_n(&ring->slots[position & ring->mask].word[word], __ATOMIC_ACQUIRE);
}

// Copies a slot. Returns whether its last three words have the tag in the low bits of `tag`.
ALWAYS_INLINE bool read_slot(const struct ferry_slot *shared, uint64_t tag, struct ferry_slot *slot)
{
#pragma GCC unroll 4
    for (int word = 0; word < 4; word++)
        slot->word[word] = __atomic_load_n(&shared->word[word], __ATOMIC_ACQUIRE); // as load_word
    uint64_t mismatch = (slot->word[1] ^ tag) | (slot->word[2] ^ tag) | (slot->word[3] ^ tag);
    return (mismatch & FERRY_TAG_MASK) == 0;
}

// Copies a slot, and returns whether it is whole: each word has the tag of this position's lap.
static inline bool load_slot(const struct ring *ring, uint64_t position, struct ferry_slot *slot)
{
    uint64_t tag = ferry_lap_tag(position, ring->log2_slots);
    return read_slot(&ring->slots[position & ring->mask], tag, slot) &&
           (slot->word[0] & FERRY_TAG_MASK) == tag;
}

// Gives this lap's tag to a slot that a long command has skipped. Tags repeat every four laps, so a
// slot that no producer writes for that long would look ready.
static void retag(struct ring *ring, uint64_t position)
{
    uint64_t tag = ferry_lap_tag(position, ring->log2_slots);
    for (int word = 0; word < 4; word++)
        __atomic_store_n(&ring->slots[position & ring->mask].word[word], tag, __ATOMIC_RELAXED);
}

// Returns the path if the command can be posted as it is, and otherwise NULL. It has to be in
// bounds, not `ordered`, and for a PE that is not mapped. The path has to be active, with no
// backlog and no fence to apply.
ALWAYS_INLINE struct path *ready_path(const struct ring *ring, const struct ferry_command *command)
{
    const struct segment *segment = &segments[command->segment];
    if (command->pe >= (uint32_t)job.n_pes || command->ordered ||
        !segment_holds(segment, command->offset, command->width) || segment->local_only ||
        segment->mapped[command->pe])
        return NULL;
    struct path *path = shard_find_path(ring->shard, ring->channel, (int)command->pe);
    bool is_ready = path && path->active && !path->backlog &&
                    path->ring_epoch == ring->shard->ring_epochs[ring->channel];
    return is_ready ? path : NULL;
}

// The fast case of a put or an atomic that carries its value. After false, ring_execute_command
// starts the command again. That may repeat the part of a put before a chunk's edge, which is
// harmless.
ALWAYS_INLINE bool post_quickly(struct ring *ring, const struct ferry_slot *slot)
{
    struct ferry_command command = ferry_slot_decode(slot);
    bool is_put = command.opcode == FERRY_OP_PUT_VALUE;
    struct path *path =
        is_put || command.opcode == FERRY_OP_ATOMIC ? ready_path(ring, &command) : NULL;
    if (unlikely(!path))
        return false;

    struct symmetric at = {&segments[command.segment], command.offset};
    uint64_t value = command.a;
    struct atomic_op op = {command.atomic, command.width, command.a, command.b};
    bool posted = is_put ? command.width - 1 < sizeof(value) &&
                               path_write(path, at, &value, command.width, false) == command.width
                         : at.segment->domain <= DOMAIN_SERVER &&
                               atomic_is_valid(at.segment->base + at.offset, op.kind, op.width) &&
                               path_send_atomic_am(path, at, op, NULL);
    path->from_rings = true;
    ring->completions[ring->head & ring->mask] =
        (struct completion){path->link, path->link->posted, 1, false};
    return posted;
}

// Copies out the commands from the head on whose first word is `first`, so that they differ only in
// offset and value, for as long as their offsets are from `start` to `last`. It stops at the ring's
// last slot, because the first slots still carry this lap's tag.
ALWAYS_INLINE size_t gather_words(const struct ring *ring, uint64_t first, size_t start,
                                  size_t last, struct net_word *words)
{
    size_t index = ring->head & ring->mask;
    const struct ferry_slot *shared = ring->slots + index;
    const struct net_word *end = words + min_size(PATH_MAX_WORDS, ring->mask + 1 - index);
    struct net_word *word = words;
    for (struct ferry_slot slot; word < end && read_slot(shared++, first, &slot); word++) {
        struct ferry_command command = ferry_slot_decode(&slot);
        if (slot.word[0] != first || command.offset - start > last - start)
            break;
        *word = (struct net_word){command.offset - start, command.a};
    }
    return (size_t)(word - words);
}

// Posts the puts that lie in the head's chunk. `command` is the head's, and `first` its first word.
static size_t post_words(const struct ring *ring, struct path *path, struct ferry_command command,
                         uint64_t first)
{
    const struct segment *segment = &segments[command.segment];
    if (path_relays(path, segment) || !path_can_post(path, NET_WRITE))
        return 0;
    const struct key_chunk *chunk = key_table_find(segment->keys, command.offset);
    if (command.width > chunk->end - command.offset)
        return 0;

    struct net_word words[PATH_MAX_WORDS];
    struct net_link *link = path->link;
    path_note_write(path, segment);
    size_t count = gather_words(ring, first, chunk->start, chunk->end - command.width, words);
    count = net.transport->write_words(link, &chunk->keys[link->peer], command.width, words, count);
    path->latest[NET_WRITE] = link->posted;
    return count;
}

_Static_assert(sizeof(struct net_word) == sizeof(struct run_item) &&
                   offsetof(struct net_word, value) == offsetof(struct run_item, value),
               "words travel as a run's items");

// The same for atomics or packed puts, as one run (am.h). It ends before a bad atomic, which
// execute_head reports.
static size_t post_run(const struct ring *ring, struct path *path, struct ferry_command command,
                       uint64_t first)
{
    const struct segment *segment = &segments[command.segment];
    bool is_put = command.opcode == FERRY_OP_PUT_VALUE;
    if ((!is_put && command.atomic == FERRY_ATOMIC_COMPARE_SWAP) || !path_can_post(path, NET_AM))
        return 0;
    struct net_word words[PATH_MAX_WORDS];
    size_t gathered = gather_words(ring, first, 0, segment_extent(segment) - command.width, words);
    size_t count = is_put ? gathered : 0;
    while (count < gathered &&
           atomic_is_valid(segment->base + words[count].offset, command.atomic, command.width))
        count++;
    if (!count)
        return 0;

    uint64_t op_word = is_put
                           ? am_op_word(REQUEST_PUT, segment->id, 0, command.width)
                           : am_op_word(REQUEST_ATOMIC, segment->id, command.atomic, command.width);
    struct am_header header = {
        .op_word = op_word | AM_RUN, .offset = words->offset, .operand = words->value};
    struct net_am am = {&header, AM_ATOMIC_BYTES, words + 1, (count - 1) * sizeof(*words), NULL, 0};
    if (!net.transport->send_am(path->link, &am))
        return 0;
    path->latest[NET_AM] = path->link->posted;
    return count;
}

// The fastest case, for the commands that the lanes of a warp make together. They share one check,
// one call of the transport and one completion. Returns how many it posted, which may be none.
static NOINLINE size_t post_alike(struct ring *ring)
{
    struct ferry_slot slot;
    load_slot(ring, ring->head, &slot);
    struct ferry_command command = ferry_slot_decode(&slot);
    struct path *path = ready_path(ring, &command);
    if (!path || command.width - 1 >= sizeof(command.a))
        return 0;
    size_t count = command.opcode == FERRY_OP_ATOMIC ||
                           path_packs(path, &segments[command.segment], command.width)
                       ? post_run(ring, path, command, slot.word[0])
                       : post_words(ring, path, command, slot.word[0]);
    path->from_rings = true;
    ring->completions[ring->head & ring->mask] =
        (struct completion){path->link, path->link->posted, (uint32_t)count, false};
    ring->head += count;
    return count;
}

// Whether the head carries its value, and the next slot has the same kind, width, segment and PE.
ALWAYS_INLINE bool begins_alike(const struct ring *ring, const struct ferry_slot *slot)
{
    if (load_word(ring, ring->head + 1, 0) != slot->word[0])
        return false;
    struct ferry_command command = ferry_slot_decode(slot);
    return command.opcode == FERRY_OP_ATOMIC
               ? segment_takes_runs(&segments[command.segment])
               : command.opcode == FERRY_OP_PUT_VALUE && net.transport->write_words;
}

// An invalid command stays at the head, so that nothing that follows it takes effect.
static NOINLINE bool execute_head(struct ring *ring)
{
    struct ferry_slot slot;
    load_slot(ring, ring->head, &slot);
    if (!ring_execute_command(ring, &slot))
        return false;
    uint64_t end = ring->head + ring->completions[ring->head & ring->mask].span;
    while (++ring->head < end)
        retag(ring, ring->head);
    return true;
}

bool ring_consume(struct ring *ring)
{
    assert(ring->freed <= ring->complete && ring->complete <= ring->head);
    struct ferry_slot slot;
    uint64_t first = ring->head;
    int taken = 0;
    for (; taken < BATCH && load_slot(ring, ring->head, &slot); taken++) {
        size_t posted = unlikely(begins_alike(ring, &slot)) ? post_alike(ring) : 0;
        if (posted)
            taken += (int)posted - 1;
        else if (likely(post_quickly(ring, &slot)))
            ring->head++;
        else if (!execute_head(ring))
            break;
    }
    if (taken && unlikely(settings.stats))
        stats_count_commands(ring, first);
    return taken > 0;
}

// The commands below `end` have been acknowledged, and some ask for a read-back. One serves them
// all. Returns how far `complete` may advance.
static NOINLINE uint64_t pass_read_backs(struct ring *ring, uint64_t end)
{
    if (!ring->read_back.time) {
        ring->read_back.time = ++ring->shard->quiet_clock;
        ring->read_back.end = end;
    }
    if (read_back_advance(ring->shard, ring->channel, EVERY_PE, ring->read_back.time) >= 0)
        return ring->read_back.first;
    end = ring->read_back.end;
    ring->read_back.time = 0;
    ring->read_back.first = ring->read_back.last < end ? UINT64_MAX : end;
    return end;
}

static bool advance_complete(struct ring *ring)
{
    uint64_t position = ring->complete;
    while (position < ring->head) {
        const struct completion *completion = &ring->completions[position & ring->mask];
        if (completion->link && completion->link->completed < completion->sequence)
            break;
        assert(completion->span > 0);
        position += completion->span;
    }
    if (unlikely(position > ring->read_back.first))
        position = pass_read_backs(ring, position);
    if (position == ring->complete)
        return false;
    ring->complete = position;
    // Pairs with a kernel's acquire in quiet, and before it reads a reply.
    __atomic_store_n(&ring->status->complete, position, __ATOMIC_RELEASE);
    return true;
}

// A complete command is freed at once, unless it has a reply. Then the kernel first reads that, and
// stores FERRY_OP_RELEASE in the slot.
static bool advance_freed(struct ring *ring)
{
    uint64_t position = ring->freed;
    while (position < ring->complete) {
        const struct completion *completion = &ring->completions[position & ring->mask];
        if (completion->has_reply &&
            ferry_slot_opcode(load_word(ring, position, 0)) != FERRY_OP_RELEASE)
            break;
        position += completion->span;
    }
    if (position == ring->freed)
        return false;
    if (unlikely(settings.stats))
        stats_count_if_full(ring);
    ring->freed = position;
    // Pairs with a producer's acquire before it writes to these positions again.
    __atomic_store_n(&ring->status->freed, position, __ATOMIC_RELEASE);
    return true;
}

bool ring_retire(struct ring *ring)
{
    bool completed = advance_complete(ring);
    return advance_freed(ring) || completed;
}

void ring_retry_backlog(struct path *path)
{
    while (path->backlog && path_post(path, &path->backlog->operation)) {
        path->backlog = path->backlog->next;
        path->from_rings = true;
    }
    if (!path->backlog)
        path->backlog_end = &path->backlog;
}

static bool is_tagged(const struct ring *ring, uint64_t position)
{
    return (load_word(ring, position, 0) & FERRY_TAG_MASK) ==
           ferry_lap_tag(position, ring->log2_slots);
}

void ring_abandon(struct ring *ring)
{
    // These pair with the same loads as the stores of ring_retire. No position gets so far.
    __atomic_store_n(&ring->status->complete, UINT64_MAX / 2, __ATOMIC_RELEASE);
    __atomic_store_n(&ring->status->freed, UINT64_MAX / 2, __ATOMIC_RELEASE);
}

uint64_t ring_published_end(struct ring *ring)
{
    // Pairs with the producers' store after their slots.
    uint64_t published = __atomic_load_n(&ring->status->published, __ATOMIC_ACQUIRE);
    if (published == ring->published_seen && !is_tagged(ring, ring->head))
        return ring->head;
    ring->published_seen = published;
    // Producers store `published` in any order, so only the slots say which command is the last.
    uint64_t end = ring->freed + ring->mask + 1;
    while (end > ring->head && !is_tagged(ring, end - 1))
        end--;
    return end;
}
