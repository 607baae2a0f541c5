#include "msg/piece.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "msg/outbox.h"
#include "msg/ring.h"
#include "proxy/access.h"

// Bounce buffers are kept for reuse, so there are as many as have ever been in use at once.
struct bounce {
    struct bounce *next_made;
    struct bounce *next_spare;
    char bytes[LONGEST_PIECE];
};

static struct bounce *made;
static struct bounce *spare;

static struct bounce *take_bounce(void)
{
    struct bounce *bounce = spare;
    if (bounce) {
        spare = bounce->next_spare;
        return bounce;
    }
    bounce = must_allocate(1, sizeof(*bounce));
    bounce->next_made = made;
    made = bounce;
    return bounce;
}

void pieces_stop(void)
{
    for (struct bounce *next; made; made = next) {
        next = made->next_made;
        free(made);
    }
    spare = NULL;
}

void piece_prefer_staging(struct msg_buffer *buffer, int pe)
{
    struct symmetric at = buffer->at;
    if (at.segment && !at.segment->device && !symmetric_mapped(at, pe) && msg_ring_is_mapped(pe))
        buffer->at = (struct symmetric){0};
}

size_t piece_length(const struct msg_buffer *buffer, int pe, struct symmetric remote, size_t left)
{
    size_t longest = min_size(left, LONGEST_GPU_PIECE);
    return longest <= LONGEST_PIECE || buffer->access->gpu_address(buffer, pe, remote, longest)
               ? longest
               : LONGEST_PIECE;
}

static void copy_with_host(const struct piece *piece, char *host)
{
    const struct msg_buffer *buffer = piece->buffer;
    if (piece->kind == REQUEST_PUT)
        buffer->access->read(buffer, piece->offset, host, piece->length);
    else
        buffer->access->write(buffer, piece->offset, host, piece->length);
}

// Mapped memory is copied at once, without the engine or the PE that owns it.
static bool try_copy(const struct piece *piece, struct symmetric remote)
{
    const struct msg_buffer *buffer = piece->buffer;
    char *local = buffer->data + piece->offset;
    char *for_gpu = buffer->access->gpu_address(buffer, piece->pe, remote, piece->length);
    char *for_cpu = symmetric_mapped(remote, piece->pe);
    if (for_gpu && piece->kind == REQUEST_PUT)
        buffer->access->gpu_copy(buffer, for_gpu, local, piece->length);
    else if (for_gpu)
        buffer->access->gpu_copy(buffer, local, for_gpu, piece->length);
    else if (for_cpu)
        copy_with_host(piece, for_cpu);
    return for_gpu || for_cpu;
}

void piece_start(struct piece *piece, struct symmetric remote)
{
    assert(!piece->bounce && piece->length > 0);
    if (try_copy(piece, remote))
        return;
    assert(piece->length <= LONGEST_PIECE);
    const struct msg_buffer *buffer = piece->buffer;
    char *local = buffer->data + piece->offset;
    // A record that the CPU stores to a mapped ring would overtake the engine's put, so wait for
    // its completion.
    unsigned flags = msg_ring_is_mapped(piece->pe) ? ACCESS_TICKET : 0;
    const struct segment *home = segment_lookup_local((uintptr_t)local, piece->length).segment;
    if (home && home->device && !home->relayed && !remote.segment->relayed) {
        flags |= ACCESS_REGISTERED;
    } else if (home ? home->device : !buffer->access->is_host_memory(buffer)) {
        piece->bounce = take_bounce();
        local = piece->bounce->bytes;
        if (piece->kind == REQUEST_PUT)
            copy_with_host(piece, local);
    }
    outbox_move(piece->kind, piece->pe, remote, local, piece->length, flags);
}

bool piece_finish(struct piece *piece)
{
    if (outbox_is_moving(piece->kind, piece->pe))
        return false;
    if (piece->bounce) {
        if (piece->kind == REQUEST_GET)
            copy_with_host(piece, piece->bounce->bytes);
        piece->bounce->next_spare = spare;
        spare = piece->bounce;
        piece->bounce = NULL;
    }
    return true;
}
