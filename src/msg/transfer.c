#include "msg/transfer.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "msg/context.h"

#define TABLE_BYTES (MAX_TRANSFERS * sizeof(struct transfer))

static struct transfer *table; // costs memory only as far as it has been used
static uint32_t used;
static struct transfer_list closed;
static size_t room; // how many more can be opened; 0 without the table
static size_t in_background;
static uint64_t opened; // outlives the table, so that no handle from before a finalize is valid

void transfers_start(void)
{
    used = 0;
    room = in_background = 0;
    TAILQ_INIT(&closed);
}

void transfers_stop(void)
{
    if (table)
        munmap(table, TABLE_BYTES);
    table = NULL;
}

static COLD enum status make_room(const char *call, size_t count)
{
    if (table)
        return status_fail(STATUS_NO_MEMORY, call,
                           "this PE has %zu sends and receives under way, and the limit is %d; end "
                           "each request with shmemx_msg_wait or shmemx_msg_test",
                           MAX_TRANSFERS - room, MAX_TRANSFERS);
    void *mapped = mmap(NULL, TABLE_BYTES, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped == MAP_FAILED)
        return status_fail(STATUS_NO_MEMORY, call,
                           "cannot map %zu bytes for requests; raise `ulimit -v`", TABLE_BYTES);
    table = mapped;
    room = MAX_TRANSFERS;
    return transfers_reserve(call, count);
}

enum status transfers_reserve(const char *call, size_t count)
{
    return likely(count <= room) ? STATUS_OK : make_room(call, count);
}

static struct transfer *take_unused(void)
{
    assert(room > 0);
    room--;
    struct transfer *transfer = TAILQ_FIRST(&closed);
    if (!transfer)
        return &table[used++];
    TAILQ_REMOVE(&closed, transfer, link);
    return transfer;
}

struct transfer *transfer_open(enum transfer_state state, const struct msg_buffer *buffer,
                               const struct msg_envelope *envelope, enum msg_progress progress)
{
    struct transfer *transfer = take_unused();
    // Field by field, as clearing the whole takes longer than the rest of a short send.
    transfer->handle = ++opened * MAX_TRANSFERS + transfer_number(transfer);
    transfer->state = state;
    transfer->progress = progress;
    transfer->pe = envelope->pe;
    transfer->has_request = true;
    transfer->buffer = *buffer;
    transfer->message = (struct record){
        .tag = envelope->tag, .context = envelope->context, .member = envelope->member};
    transfer->parent = NULL;
    transfer->parts_left = transfer->asked = 0;
    in_background += progress == MSG_BACKGROUND;
    return transfer;
}

void transfer_finish(struct transfer *transfer, enum transfer_state state)
{
    assert(state == SEND_FINISHED || state == RECEIVE_FINISHED);
    struct transfer *parent = transfer->parent;
    transfer->state = state;
    in_background -= transfer->progress == MSG_BACKGROUND;
    if (transfer->has_request)
        return;
    transfer_close(transfer);
    if (parent && --parent->parts_left == 0)
        transfer_finish(parent, SEND_FINISHED);
}

void transfer_close(struct transfer *transfer)
{
    assert(transfer->state == SEND_FINISHED || transfer->state == RECEIVE_FINISHED);
    transfer->state = TRANSFER_FREE;
    transfer->handle = 0;
    TAILQ_INSERT_HEAD(&closed, transfer, link);
    room++;
}

static NOINLINE COLD struct transfer *refuse_handle(const char *call, uint64_t handle)
{
    status_describe(call, "%#" PRIx64 " is not a request: it has ended, or was never started",
                    handle);
    return NULL;
}

struct transfer *transfer_find(const char *call, uint64_t handle)
{
    struct transfer *transfer = transfer_numbered(handle % MAX_TRANSFERS);
    if (likely(transfer && transfer->handle == handle && transfer->has_request))
        return transfer;
    return refuse_handle(call, handle);
}

uint32_t transfer_number(const struct transfer *transfer)
{
    return (uint32_t)(transfer - table);
}

struct transfer *transfer_numbered(uint32_t number)
{
    return number < used ? &table[number] : NULL;
}

size_t transfers_in_background(void)
{
    return in_background;
}

static void describe_agreement(int pe, char *text, size_t size)
{
    snprintf(text, size,
             "PE %d, or one that it waits for, to make this call with the same list and key", pe);
}

void msg_describe_pattern(uint64_t context, int tag, int pe, char *text, size_t size)
{
    char sender[32] = "any PE";
    char label[32] = "any tag";
    if (pe != SHMEMX_MSG_ANY_PE)
        snprintf(sender, sizeof(sender), "PE %d", pe);
    if (tag != SHMEMX_MSG_ANY_TAG)
        snprintf(label, sizeof(label), "tag %d", tag);
    snprintf(text, size, "a %smessage from %s with %s", context == MSG_JOB_CONTEXT ? "" : "team's ",
             sender, label);
}

static const struct transfer *first_part(const struct transfer *parent)
{
    for (uint32_t number = 0; number < used; number++)
        if (table[number].state != TRANSFER_FREE && table[number].parent == parent)
            return &table[number];
    return parent;
}

void transfer_describe(const struct transfer *transfer, char *text, size_t size)
{
    const struct record *message = &transfer->message;
    char others[48] = "";
    if (transfer->parts_left > 1)
        snprintf(others, sizeof(others), " and %zu more", transfer->parts_left - 1);
    if (message->context & MSG_AGREEMENT_CONTEXT)
        describe_agreement(transfer->pe, text, size);
    else if (transfer->state == RECEIVE_POSTED)
        msg_describe_pattern(message->context, message->tag, transfer->pe, text, size);
    else if (transfer->state == RECEIVE_MATCHED)
        snprintf(text, size, "PE %d to hand over its message of %" PRIu64 " bytes with tag %d",
                 transfer->pe, message->length, message->tag);
    else
        snprintf(text, size, "PE %d%s to receive a message of %zu bytes with tag %d",
                 transfer->parts_left ? first_part(transfer)->pe : transfer->pe, others,
                 transfer->buffer.length, message->tag);
}
