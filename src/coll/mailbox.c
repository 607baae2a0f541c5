// A group's eager messages (group.h): rounds, their boxes, and the two halves that hold them.
#include "coll/group.h"

#define FEWEST_CELLS 16
#define MOST_CELLS 256
// On a node, more would only push the program's data out of the cache.
#define MOST_BYTES_ON_NODE ((size_t)128 << 10)
// For the same reason a half is left after this much, if the other is known to be free.
#define BYTES_IN_CACHE ((size_t)64 << 10)
// Reading a longer payload before it is complete would only hinder its sender.
#define LONGEST_PREFETCHED 256
// A sender that runs ahead fetches the cell for this many rounds later.
#define ROUNDS_AHEAD 4

void mailbox_open(struct group *group, size_t offset, size_t size)
{
    struct mailbox *mailbox = &group->mailbox;
    mailbox->cells_per_half = min_size(max_size(size / 8 / LINE, FEWEST_CELLS), MOST_CELLS);
    mailbox->cells = offset;
    mailbox->overflow = mailbox->cells + 2 * mailbox->cells_per_half * sizeof(struct cell);
    assert(mailbox->overflow < offset + size);
    mailbox->bytes_per_half = (offset + size - mailbox->overflow) / 2 / LINE * LINE;
    if (group->shares_memory)
        mailbox->bytes_per_half = min_size(mailbox->bytes_per_half, MOST_BYTES_ON_NODE);
}

static void note_use(struct mailbox *mailbox)
{
    mailbox->most_cells_used = max_size(mailbox->most_cells_used, mailbox->cells_used);
    mailbox->most_bytes_used = max_size(mailbox->most_bytes_used, mailbox->bytes_used);
}

// The overflow is zeroed too, because the slot's next team may have its cells there.
void mailbox_close(struct mailbox *mailbox)
{
    note_use(mailbox);
    for (size_t half = 0; half < 2; half++) {
        memset(control_own(mailbox->cells + half * mailbox->cells_per_half * sizeof(struct cell)),
               0, mailbox->most_cells_used * sizeof(struct cell));
        memset(control_own(mailbox->overflow + half * mailbox->bytes_per_half), 0,
               mailbox->most_bytes_used);
    }
}

struct mailbox mailbox_borrow(struct mailbox *mailbox, size_t offset, size_t size)
{
    note_use(mailbox);
    struct mailbox before = *mailbox;
    mailbox->overflow = offset;
    mailbox->bytes_per_half = size / 2;
    mailbox->bytes_used = 0;
    return before;
}

// A half that has begun meanwhile has used none of its own overflow.
void mailbox_restore(struct mailbox *mailbox, const struct mailbox *before)
{
    mailbox->overflow = before->overflow;
    mailbox->bytes_per_half = before->bytes_per_half;
    mailbox->bytes_used = mailbox->half_began == before->half_began ? before->bytes_used : 0;
    mailbox->most_bytes_used = before->most_bytes_used;
}

static bool other_half_is_free(const struct mailbox *mailbox)
{
    return mailbox->left_by_all >= mailbox->half_began;
}

bool round_opens_at_once(const struct group *group)
{
    return other_half_is_free(&group->mailbox);
}

static void change_half(struct group *group)
{
    struct mailbox *mailbox = &group->mailbox;
    if (!other_half_is_free(mailbox))
        group_sync(group);
    note_use(mailbox);
    mailbox->half ^= 1;
    mailbox->half_began = mailbox->rounds;
    mailbox->cells_used = 0;
    mailbox->bytes_used = 0;
}

struct round round_open(struct group *group, size_t boxes, size_t length)
{
    assert(round_fits(group, boxes, length));
    struct mailbox *mailbox = &group->mailbox;
    size_t overflow = overflow_bytes(length);
    if (mailbox->cells_used + boxes > mailbox->cells_per_half ||
        mailbox->bytes_used + boxes * overflow > mailbox->bytes_per_half ||
        (mailbox->bytes_used >= BYTES_IN_CACHE && other_half_is_free(mailbox)))
        change_half(group);

    size_t cell = mailbox->half * mailbox->cells_per_half + mailbox->cells_used;
    size_t cells = mailbox->cells + cell * sizeof(struct cell);
    struct round round = {group, ++mailbox->rounds, boxes, cells, cells, sizeof(struct cell)};
    if (overflow) {
        round.payloads =
            mailbox->overflow + mailbox->half * mailbox->bytes_per_half + mailbox->bytes_used;
        round.payload_stride = overflow;
    }
    mailbox->cells_used += boxes;
    mailbox->bytes_used += boxes * overflow;
    return round;
}

static size_t cell_of(const struct round *round, int box)
{
    return round->cells + box * sizeof(struct cell);
}

static size_t stamp_of(const struct round *round, int box)
{
    return cell_of(round, box) + offsetof(struct cell, stamp);
}

static size_t payload_of(const struct round *round, int box)
{
    return round->payloads + box * round->payload_stride;
}

// Stores data in a box, and then its stamp. Only among members that share memory does the receiver
// remain to be woken.
ALWAYS_INLINE void post(const struct round *round, int to, int box, size_t offset, const void *data,
                        size_t length)
{
    struct group *group = round->group;
    if (!group->shares_memory || group->put_in_engine) {
        group_put_signal(group, to, control_at(offset), data, length, stamp_of(round, box),
                         control_set(round->stamp));
        return;
    }
    if (job_has_failed())
        return;
    char *theirs = control_mapped(0, group->members.pes[to]);
    if (length)
        memcpy(theirs + offset, data, length);
    tsan_release(TSAN_FROM_NODE);
    // Pairs with control_read, in the receiver's group_await_word.
    atomic_store_explicit((_Atomic uint64_t *)(theirs + stamp_of(round, box)), round->stamp,
                          memory_order_release);
}

// Wakes `count` members from `first` on, if they sleep.
static void wake(const struct group *group, int first, int count)
{
    if (!group->shares_memory)
        return;
    // Pairs with doorbell_announce: either the sleeper sees its stamp, or this sees the sleeper.
    atomic_thread_fence(memory_order_seq_cst);
    for (int member = first; member < first + count; member++)
        if (member != group->members.rank)
            doorbell_signal(group->members.pes[member], WAKE_FOR_LIBRARY);
}

void round_post(const struct round *round, int to, int box, const void *data, size_t length)
{
    assert(length <= round->payload_stride);
    post(round, to, box, payload_of(round, box), data, length);
}

void round_wake_all(const struct round *round)
{
    wake(round->group, 0, round->group->members.size);
}

// Otherwise the fence in each send would wait for its cell's line.
static void prefetch_later_cell(const struct round *round, int to, int box)
{
    const char *cell = control_mapped(cell_of(round, box + ROUNDS_AHEAD * (int)round->boxes),
                                      round->group->members.pes[to]);
#ifdef __x86_64__
    // Compilers use this only where told that the processor has it. The others ignore it.
    __asm__ volatile("prefetchw %0" : : "m"(*cell));
#else
    __builtin_prefetch(cell, 1);
#endif
}

void round_send(const struct round *round, int to, int box, const void *data, size_t length)
{
    round_post(round, to, box, data, length);
    if (round->group->shares_memory && !overflow_bytes(length))
        prefetch_later_cell(round, to, box);
    wake(round->group, to, 1);
}

void round_put(const struct round *round, int to, struct symmetric at, const void *data,
               size_t length)
{
    group_put_signal(round->group, to, at, data, length, stamp_of(round, 0),
                     control_set(round->stamp));
}

void round_send_to_all(const struct round *round, const char *data, size_t step, size_t length)
{
    for (int distance = 1; distance < round->group->members.size; distance++) {
        int to = group_neighbour(round->group, distance);
        round_post(round, to, distance - 1, data + to * step, length);
    }
    round_wake_all(round);
}

// Returns the box's payload, whose first `prefetched` bytes come with the stamp.
static const void *await_box(const struct round *round, int from, int box, size_t prefetched)
{
    const char *payload = control_own(payload_of(round, box));
    group_await_word(round->group, from, stamp_of(round, box), round->stamp, payload,
                     round->payloads == round->cells ? 0 : prefetched);
    return payload;
}

const void *round_receive(const struct round *round, int from, int box)
{
    return await_box(round, from, box,
                     round->payload_stride <= LONGEST_PREFETCHED ? round->payload_stride : 0);
}

bool round_is_complete(const struct round *round)
{
    for (int box = 0; box < (int)round->boxes; box++)
        if (control_read(stamp_of(round, box)) < round->stamp)
            return false;
    return true;
}

struct notices notices_open_with(struct group *group, size_t head_bytes, size_t room)
{
    assert(group->members.size <= FEW_MEMBERS && head_bytes <= offsetof(struct cell, stamp));
    return (struct notices){round_open(group, group->members.size - 1, room), head_bytes,
                            max_size(room, offsetof(struct cell, stamp) - head_bytes)};
}

// Room is set aside for the longest enclosures, so they get only a part of the half.
struct notices notices_open(struct group *group, size_t head_bytes)
{
    size_t room = min_size(group->shares_memory ? MAX_EAGER_MAPPED : MAX_EAGER,
                           group_max_eager(group) / 2 / FEW_MEMBERS / LINE * LINE);
    return notices_open_with(group, head_bytes, room);
}

// The head is in the cell, and so is the enclosure if it fits.
static size_t enclosure_of(const struct notices *notices, int box, size_t length)
{
    assert(length <= notices->capacity);
    return overflow_bytes(notices->head_bytes + length)
               ? payload_of(&notices->round, box)
               : cell_of(&notices->round, box) + notices->head_bytes;
}

void notices_post(const struct notices *notices, int to, const void *head, const void *data,
                  size_t length)
{
    const struct round *round = &notices->round;
    int box = group_box(round->group, round->group->members.rank, to);
    size_t cell = cell_of(round, box), enclosure = enclosure_of(notices, box, length);
    // The last part travels with the stamp: in its cache line, or without a copy in its send.
    if (round->group->shares_memory) {
        group_put(round->group, to, control_at(enclosure), data, length);
        post(round, to, box, cell, head, notices->head_bytes);
    } else {
        group_put(round->group, to, control_at(cell), head, notices->head_bytes);
        post(round, to, box, enclosure, data, length);
    }
}

static int box_from(const struct notices *notices, int from)
{
    return group_box(notices->round.group, from, notices->round.group->members.rank);
}

const void *notices_receive(const struct notices *notices, int from)
{
    await_box(&notices->round, from, box_from(notices, from),
              min_size(notices->capacity, LONGEST_PREFETCHED));
    return control_own(cell_of(&notices->round, box_from(notices, from)));
}

const void *notices_enclosed(const struct notices *notices, int from, size_t length)
{
    return control_own(enclosure_of(notices, box_from(notices, from), length));
}

void group_spread(struct group *group, void *data, size_t length, int root)
{
    struct round round = round_open(group, 1, length);
    if (group->members.rank != root) {
        memcpy(data, round_receive(&round, root, 0), length);
        return;
    }
    for (int distance = 1; distance < group->members.size; distance++)
        round_post(&round, group_neighbour(group, distance), 0, data, length);
    round_wake_all(&round);
}

void group_shift(struct group *group, int to, const void *out, size_t out_length, int from,
                 void *in, size_t in_length, size_t longest)
{
    for (size_t done = 0; done < longest; done += group_max_eager(group)) {
        size_t piece = min_size(longest - done, group_max_eager(group));
        struct round round = round_open(group, 1, piece);
        size_t sent = min_size(done, out_length);
        size_t received = min_size(done, in_length);
        round_send(&round, to, 0, (const char *)out + sent, min_size(piece, out_length - sent));
        memcpy((char *)in + received, round_receive(&round, from, 0),
               min_size(piece, in_length - received));
    }
}
