// A strided operation travels in one of the three ways of enum strided_way (path.h).
//
// Active messages and ranges carry their data in one run of bytes. Where that is not how the local
// side lies, it goes through the path's staging buffer, one round at a time: a put's round is
// packed there and posted, and a get's is posted, awaited and unpacked.
#include "proxy/strided.h"

#include <assert.h>

#include "base/log.h"

// Up to this many blocks cost the NIC less than it costs to involve the target's engine.
#define FEW_WRITES 8
// The same for a get, whose caller would wait for that engine to wake. Nor is it worth reading the
// gaps, which holds up the peer's later commands for a round trip.
#define FEW_READS 64
// Up to this step, reading the gaps too costs less than a read for each block.
#define LONGEST_COVERED_STEP 256
// A get takes a round trip for each of these.
#define STAGING_BYTES ((size_t)256 << 10)

// Whoever needs the buffer finishes the round that is in it, even another operation's. So nobody
// waits for another thread, only for the network.
struct staging {
    uint64_t begun, finished;  // counts of rounds
    struct operation transfer; // between `bytes` and the peer
    uint64_t sequence;         // it is complete when link->completed reaches this
    char *dest;                // where a get's round is unpacked
    struct strided shape;      // and how
    _Alignas(16) char bytes[STAGING_BYTES];
};

static size_t blocks_left(const struct operation *operation)
{
    return operation->length / operation->block;
}

static enum strided_way choose_way(const struct operation *operation)
{
    const struct segment *segment = operation->remote.segment;
    if (operation->remote_step == operation->block)
        return STRIDED_AS_RANGE;
    if (segment->relayed)
        return STRIDED_BY_TARGET;
    if (blocks_left(operation) <= (operation->kind == REQUEST_PUT ? FEW_WRITES : FEW_READS))
        return STRIDED_BY_BLOCK;
    // The NIC reads GPU memory far faster than the target's CPU can.
    if (segment->device && operation->kind == REQUEST_GET)
        return operation->remote_step <= LONGEST_COVERED_STEP ? STRIDED_AS_RANGE : STRIDED_BY_BLOCK;
    return segment->domain == DOMAIN_NIC ? STRIDED_BY_BLOCK : STRIDED_BY_TARGET;
}

void strided_describe(struct operation *operation, size_t block, ptrdiff_t remote_step,
                      ptrdiff_t local_step)
{
    assert(block >= 1 && block <= AM_LONGEST_BLOCK && operation->length % block == 0);
    assert(!operation->local_segment);
    size_t last = operation->length / block - 1;
    if (last == 0)
        return;
    operation->remote_step = (size_t)remote_step;
    operation->local_step = local_step;
    if (remote_step < 0) {
        operation->remote.offset += (size_t)strided_offset(remote_step, last);
        operation->local += strided_offset(local_step, last);
        operation->remote_step = -(size_t)remote_step;
        operation->local_step = -local_step;
    }
    if (operation->remote_step == block && operation->local_step == (ptrdiff_t)block)
        return;
    operation->block = (uint32_t)block;
    operation->round = 0;
    operation->way = choose_way(operation);
}

// The copy between `count` blocks of the local side and memory where they lie `other_step` apart.
static struct strided shape_of(const struct operation *operation, size_t count, size_t other_step)
{
    ptrdiff_t local = operation->local_step, other = (ptrdiff_t)other_step;
    return operation->kind == REQUEST_PUT ? (struct strided){operation->block, count, other, local}
                                          : (struct strided){operation->block, count, local, other};
}

void strided_apply(const struct operation *operation, void *mapped)
{
    struct strided shape = shape_of(operation, blocks_left(operation), operation->remote_step);
    if (operation->kind == REQUEST_PUT)
        strided_copy(mapped, operation->local, shape);
    else
        strided_copy(operation->local, mapped, shape);
}

static void move_places(struct operation *operation, size_t blocks)
{
    operation->remote.offset += blocks * operation->remote_step;
    operation->local += strided_offset(operation->local_step, blocks);
}

static void advance(struct operation *operation, size_t blocks)
{
    move_places(operation, blocks);
    operation->length -= blocks * operation->block;
}

// Writes the next blocks that lie in one registered chunk, as words. Returns whether any were
// taken.
static bool post_words(struct path *path, struct operation *operation)
{
    const struct key_chunk *chunk =
        key_table_find(operation->remote.segment->keys, operation->remote.offset);
    size_t room = chunk->end - operation->remote.offset;
    if (room < operation->block)
        return false;
    struct net_word words[PATH_MAX_WORDS];
    size_t count =
        strided_count_within(operation->block, min_size(blocks_left(operation), COUNT_OF(words)),
                             operation->remote_step, room);
    for (size_t i = 0; i < count; i++)
        words[i] = (struct net_word){
            operation->remote.offset - chunk->start + i * operation->remote_step, 0};
    strided_copy(&words->value, operation->local, shape_of(operation, count, sizeof(*words)));
    size_t taken = net.transport->write_words(path->link, &chunk->keys[path->link->peer],
                                              operation->block, words, count);
    advance(operation, taken);
    return taken > 0;
}

// Posts the rest of the next block, and returns whether that was all. The link may take a part, as
// at the edge of a chunk. Only `length` then shows it.
static bool post_block(struct path *path, struct operation *operation)
{
    size_t left = (operation->length - 1) % operation->block + 1;
    size_t done = operation->block - left;
    struct operation rest = {.kind = operation->kind,
                             .remote = {operation->remote.segment, operation->remote.offset + done},
                             .length = left,
                             .local = operation->local + done,
                             .begun = true};
    bool finished = path_post(path, &rest);
    operation->length -= left - rest.length;
    move_places(operation, finished);
    return finished;
}

static bool post_by_block(struct path *path, struct operation *operation)
{
    bool as_words = operation->kind == REQUEST_PUT && operation->block <= sizeof(uint64_t) &&
                    net.transport->write_words;
    while (operation->length) {
        if (as_words && operation->length % operation->block == 0 && post_words(path, operation))
            continue;
        if (!post_block(path, operation))
            return false;
    }
    return true;
}

// The local side is packed.
static bool post_to_target(struct path *path, struct operation *operation)
{
    while (operation->length) {
        size_t count = min_size(blocks_left(operation), NET_AM_PAYLOAD_MAX / operation->block);
        if (!path_send_transfer_am(path, operation, count * operation->block))
            return false;
        advance(operation, count);
    }
    return true;
}

// Moves the operation's next blocks into a round of their own.
static void begin_round(struct staging *staging, struct operation *operation)
{
    bool is_put = operation->kind == REQUEST_PUT;
    size_t block = operation->block;
    size_t step = operation->way == STRIDED_AS_RANGE ? operation->remote_step : block;
    assert(!is_put || step == block); // a put must not write the gaps
    size_t count = strided_count_within(block, blocks_left(operation), step,
                                        is_put ? NET_AM_PAYLOAD_MAX : STAGING_BYTES);
    staging->transfer = *operation;
    staging->transfer.length = strided_span(block, count, step);
    staging->transfer.local = staging->bytes;
    staging->transfer.local_step = (ptrdiff_t)step;
    if (operation->way == STRIDED_AS_RANGE)
        staging->transfer.block = 0;
    staging->dest = operation->local;
    staging->shape = shape_of(operation, count, step);
    if (is_put)
        strided_copy(staging->bytes, operation->local, staging->shape);
    advance(operation, count);
    operation->round = ++staging->begun;
}

// Returns false if the round has to wait for the link.
static bool finish_round(struct path *path, struct staging *staging)
{
    if (staging->transfer.length) {
        if (!path_post(path, &staging->transfer))
            return false;
        staging->sequence = path->link->posted;
    }
    if (staging->transfer.kind == REQUEST_GET) {
        if (path->link->completed < staging->sequence)
            return false;
        strided_copy(staging->dest, staging->bytes, staging->shape);
    }
    staging->finished++;
    return true;
}

static bool post_staged(struct path *path, struct operation *operation)
{
    if (!path->staging)
        path->staging = must_allocate(1, sizeof(*path->staging));
    struct staging *staging = path->staging;
    while (operation->length || staging->finished < operation->round) {
        if (staging->finished == staging->begun)
            begin_round(staging, operation);
        if (!finish_round(path, staging))
            return false;
    }
    return true;
}

bool strided_post(struct path *path, struct operation *operation)
{
    if (operation->way == STRIDED_BY_BLOCK)
        return post_by_block(path, operation);
    if (operation->way == STRIDED_BY_TARGET && operation->local_step == (ptrdiff_t)operation->block)
        return post_to_target(path, operation);
    return post_staged(path, operation);
}
