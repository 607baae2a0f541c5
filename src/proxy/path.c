#include "proxy/path.h"

#include <assert.h>

#include "net/node/node.h"
#include "proxy/held_sets.h"
#include "proxy/strided.h"

// The value of link->completed from which an operation of this kind can overtake none of those
// already posted.
static uint64_t safe_from(const struct path *path, enum net_kind kind)
{
    uint64_t sequence = 0;
    for (unsigned earlier = 0; earlier < NET_KINDS; earlier++)
        if (!(net.abilities.keeps_order[earlier] >> kind & 1))
            sequence = max_size(sequence, path->latest[earlier]);
    return sequence;
}

// Makes later operations of `kind` wait until the earlier ones that they could overtake are
// complete. NET_KINDS stands for every kind. Behind held sets all wait, so that no more can join.
static void hold(struct path *path, enum net_kind kind)
{
    for (enum net_kind later = 0; later < NET_KINDS; later++)
        if (path_holds_sets(path))
            path->held_until[later] = NOT_POSTED;
        else if (kind == NET_KINDS || kind == later)
            path->held_until[later] = safe_from(path, later);
}

void path_follow_sets(struct path *path)
{
    assert(!path_holds_sets(path));
    if (path->held_until[NET_WRITE] == NOT_POSTED)
        hold(path, NET_KINDS);
}

// Posts a write or a read that ends at the edge of the remote or the local chunk, at the latest.
// Returns how many bytes the link took.
static size_t post_piece(struct path *path, const struct operation *operation, enum net_kind kind)
{
    struct net_transfer piece =
        path_piece(path, operation->remote, operation->local, operation->length);
    const struct segment *local = operation->local_segment;
    piece.lent = operation->lent || local;
    if (local) {
        size_t offset = (size_t)(operation->local - local->base);
        const struct key_chunk *chunk = key_table_find(local->keys, offset);
        piece.region = chunk->region;
        piece.length = min_size(piece.length, chunk->end - offset);
    }
    return kind == NET_WRITE ? net.transport->write(path->link, &piece)
                             : net.transport->read(path->link, &piece);
}

bool path_send_transfer_am(struct path *path, const struct operation *operation, size_t length)
{
    uint32_t id = operation->remote.segment->id;
    struct am_header header = {.op_word = am_op_word(operation->kind, id, 0, operation->block),
                               .offset = operation->remote.offset,
                               .step = operation->remote_step};
    struct net_am am = {.header = &header,
                        .header_length = operation->block ? AM_ATOMIC_BYTES : AM_TRANSFER_BYTES};
    if (operation->kind == REQUEST_PUT) {
        am.payload = operation->local;
        am.payload_length = length;
    } else {
        am.reply = operation->local;
        am.reply_length = length;
    }
    return net.transport->send_am(path->link, &am);
}

// Each piece of GPU memory may cost its target a CUDA copy, so those stay long on a node link too.
static size_t longest_relayed(const struct path *path, const struct segment *segment)
{
    return path->link->on_node && !segment->device ? NODE_PIECE_BYTES : NET_AM_PAYLOAD_MAX;
}

// post_piece for a segment that the path relays: asks the target's engine to copy.
static size_t relay_piece(struct path *path, const struct operation *operation)
{
    size_t length = min_size(operation->length, longest_relayed(path, operation->remote.segment));
    return path_send_transfer_am(path, operation, length) ? length : 0;
}

size_t path_relay_put(struct path *path, struct symmetric to, const void *source, size_t length)
{
    length = min_size(length, longest_relayed(path, to.segment));
    struct am_header header = {.op_word = am_op_word(REQUEST_PUT, to.segment->id, 0, 0),
                               .offset = to.offset};
    struct net_am am = {&header, AM_TRANSFER_BYTES, source, length, NULL, 0};
    if (!path_can_post(path, NET_AM) || !net.transport->send_am(path->link, &am))
        return 0;
    path->latest[NET_AM] = path->link->posted;
    return length;
}

static bool post_pieces(struct path *path, struct operation *operation, enum net_kind kind)
{
    size_t taken;
    do {
        taken = kind == NET_AM ? relay_piece(path, operation) : post_piece(path, operation, kind);
        operation->remote.offset += taken;
        operation->local += taken;
        operation->length -= taken;
    } while (operation->length && taken);
    return operation->length == 0;
}

static bool post_nic_atomic(struct path *path, const struct operation *operation)
{
    assert(net.abilities.atomics && operation->length == sizeof(uint64_t));
    const struct atomic_op *op = &operation->atomic;
    struct net_transfer word =
        path_piece(path, operation->remote, operation->local, operation->length);
    struct net_atomic atomic = {.key = word.key,
                                .offset = word.offset,
                                .compare_swap = op->kind == FERRY_ATOMIC_COMPARE_SWAP,
                                .operand = op->operand,
                                .comparand = op->comparand,
                                .old = (uint64_t *)operation->local};
    return net.transport->atomic(path->link, &atomic);
}

static bool is_worth_packing(const struct path *path, const struct operation *operation)
{
    return operation->kind == REQUEST_PUT &&
           (!operation->block || operation->way == STRIDED_BY_BLOCK) &&
           path_packs(path, operation->remote.segment, operation->length);
}

// Only the NIC reaches a local side in GPU memory.
static bool is_relayed(const struct path *path, const struct operation *operation)
{
    const struct segment *local = operation->local_segment;
    bool avoids_read = operation->kind == REQUEST_GET && net.abilities.unsafe_reads;
    return (operation->packed || avoids_read || path_relays(path, operation->remote.segment)) &&
           !(local && local->device);
}

// The kind of the transport's operation that carries this one.
static enum net_kind net_kind_of(const struct path *path, const struct operation *operation)
{
    const struct segment *segment = operation->remote.segment;
    if (operation->kind != REQUEST_ATOMIC) {
        if (is_relayed(path, operation) ||
            (operation->block && operation->way == STRIDED_BY_TARGET))
            return NET_AM;
        return operation->kind == REQUEST_PUT ? NET_WRITE : NET_READ;
    }
    enum ferry_atomic kind = operation->atomic.kind;
    if (segment->domain != DOMAIN_NIC || operation->atomic.width != sizeof(uint64_t))
        return NET_AM;
    // Adding zero would write the word back, and could undo a signal's set.
    if (kind == FERRY_ATOMIC_LOAD && operation->local)
        return NET_READ;
    return kind == FERRY_ATOMIC_ADD || kind == FERRY_ATOMIC_COMPARE_SWAP ? NET_ATOMIC : NET_AM;
}

// A NIC's atomics count, and so do those that the target builds from them.
static bool writes_by_nic(const struct operation *operation, enum net_kind kind)
{
    if (operation->kind == REQUEST_ATOMIC)
        return kind != NET_READ && operation->remote.segment->domain == DOMAIN_NIC;
    return kind == NET_WRITE;
}

// Whether this is a set that takes one write, and cannot leave yet.
static bool is_early_set(const struct path *path, const struct operation *operation,
                         enum net_kind kind)
{
    return operation->order == ORDER_SET && kind == NET_WRITE &&
           (path_holds_sets(path) || path->link->completed < safe_from(path, kind)) &&
           path_piece(path, operation->remote, NULL, operation->length).length == sizeof(uint64_t);
}

bool path_post(struct path *path, struct operation *operation)
{
    assert(path->active);
    if (!operation->begun)
        operation->packed = is_worth_packing(path, operation);
    operation->begun = true;
    enum net_kind kind = net_kind_of(path, operation);
    if (unlikely(operation->block) && operation->way == STRIDED_BY_BLOCK && kind == NET_AM)
        operation->way = STRIDED_BY_TARGET;
    if (is_early_set(path, operation, kind))
        return path_can_post(path, kind) && held_sets_add(path, operation, safe_from(path, kind));
    if (operation->order != ORDER_ANY)
        hold(path, operation->order == ORDER_FENCE ? NET_KINDS : kind);
    operation->order = ORDER_ANY;
    if (!path_can_post(path, kind))
        return false;

    if (writes_by_nic(operation, kind))
        path_note_write(path, operation->remote.segment);
    bool finished;
    if (unlikely(operation->block))
        finished = strided_post(path, operation);
    else if (operation->kind != REQUEST_ATOMIC || kind == NET_READ)
        finished = post_pieces(path, operation, kind);
    else if (kind == NET_ATOMIC)
        finished = post_nic_atomic(path, operation);
    else
        finished =
            path_send_atomic_am(path, operation->remote, operation->atomic, operation->local);
    path->latest[kind] = path->link->posted;
    if (finished && operation->sequence)
        *operation->sequence = path->link->posted;
    return finished;
}
