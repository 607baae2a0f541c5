// The TCP transport's input: checks each record and applies it.
#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>

#include "base/copy.h"
#include "base/failure.h"
#include "base/tsan.h"
#include "net/tcp/link.h"

// A payload of this length may be received straight into its destination. Shorter ones are applied
// whole, so that nobody sees part of a small put.
#define DIRECT_BYTES 4096
// A long payload is usually followed by another, and whatever is read ahead into the input buffer
// has to be copied. So after one, little is read ahead.
#define LONG_BYTES ((size_t)64 << 10)
#define READ_AHEAD_OF_LONG 256
#define MAX_UNACKED_BYTES ((size_t)1 << 20)

_Static_assert(sizeof(struct record) + NET_AM_HEADER_MAX + NET_AM_PAYLOAD_MAX <= TCP_INPUT_BYTES,
               "an active message is served from the input buffer");

// The functions that apply a record return the bytes that they used of the `available` ones behind
// it, or NOT_YET.
#define NOT_YET SIZE_MAX

static COLD size_t reject(struct tcp_link *tcp, const struct record *record)
{
    job_fail(STATUS_SYSTEM, NULL,
             "PE %d sent an invalid request (type %u, region %u, %u bytes at %llu)", tcp->link.peer,
             record->type, record->region, record->length, (unsigned long long)record->value);
    tcp_abandon(tcp);
    return NOT_YET;
}

// These two return NULL for an invalid record.
ALWAYS_INLINE char *range_of(const struct record *record)
{
    char *address = tcp_resolve(record->region, record->value, record->length);
    return likely(record->length <= TCP_CHUNK_BYTES) ? address : NULL;
}

static char *awaited_place(struct tcp_link *tcp, const struct record *record)
{
    const struct awaited_reply *awaited = &tcp->awaited[tcp->awaited_first % TCP_MAX_AWAITED];
    bool is_awaited = tcp->awaited_first != tcp->awaited_end && awaited->length == record->length;
    return is_awaited ? awaited->dest : NULL;
}

ALWAYS_INLINE void payload_landed(struct tcp_link *tcp, const struct record *record)
{
    // A fence on the sender orders its puts. This keeps their order for a thread that reads the
    // later one with an acquire load.
    atomic_thread_fence(memory_order_release);
    if (record->type == RECORD_WRITE)
        tcp->applied++;
    else
        tcp_reply_landed(tcp);
}

// An earlier read returns what the memory held before this request.
ALWAYS_INLINE void finish_reads(struct tcp_link *tcp)
{
    if (unlikely(tcp->loans.fleeting_bytes))
        tcp_end_fleeting_loans(tcp);
}

ALWAYS_INLINE size_t apply_payload(struct tcp_link *tcp, const struct record *record,
                                   size_t available)
{
    size_t length = record->length;
    bool whole = padded(length) <= available;
    if (!whole && length < DIRECT_BYTES)
        return NOT_YET;
    char *dest = record->type == RECORD_WRITE ? range_of(record) : awaited_place(tcp, record);
    if (unlikely(!dest))
        return reject(tcp, record);
    if (record->type == RECORD_WRITE)
        finish_reads(tcp);
    if (likely(whole)) {
        copy_untorn(dest, record + 1, length);
        payload_landed(tcp, record);
        return padded(length);
    }
    tcp->reads_little = length >= LONG_BYTES;
    size_t here = min_size(available, length);
    memcpy(dest, record + 1, here);
    tcp->direct = (struct direct_receive){*record, dest + here, length - here,
                                          padded(length) - max_size(available, length)};
    return available;
}

static size_t apply_read(struct tcp_link *tcp, const struct record *record)
{
    const char *source = range_of(record);
    if (!source || !tcp_reply_to_read(tcp, source, record->length))
        return reject(tcp, record);
    tcp->replies++;
    tcp->applied++;
    return 0;
}

static void stall(struct tcp_link *tcp)
{
    assert(!tcp->stalled);
    struct tcp_endpoint *endpoint = tcp_endpoint_of(tcp->link.endpoint);
    tcp->stalled = true;
    tcp->next_stalled = endpoint->stalled;
    endpoint->stalled = tcp;
}

ALWAYS_INLINE size_t apply_am(struct tcp_link *tcp, const struct record *record, size_t available)
{
    size_t reply_length = record->value;
    if (unlikely(record->length > NET_AM_HEADER_MAX + NET_AM_PAYLOAD_MAX ||
                 reply_length > NET_AM_PAYLOAD_MAX))
        return reject(tcp, record);
    if (padded(record->length) > available)
        return NOT_YET;
    finish_reads(tcp);
    void *reply = reply_length ? tcp_reply_room(tcp, reply_length) : NULL;
    if (unlikely(reply_length && !reply))
        return reject(tcp, record);
    enum net_status answer =
        tcp->link.endpoint->handler(&tcp->link, record + 1, record->length, reply, reply_length);
    if (unlikely(answer == NET_INVALID))
        return reject(tcp, record);
    if (unlikely(answer == NET_LATER)) {
        stall(tcp);
        return NOT_YET;
    }
    if (reply_length)
        tcp_queue_reply(tcp, reply_length);
    tcp->replies += reply_length > 0;
    tcp->applied++;
    if (record->type == RECORD_NOTIFY) // which stands for the data before it, too
        tcp->unacked_notifies = tcp->applied - tcp->acknowledged;
    return padded(record->length);
}

static size_t apply_acknowledgement(struct tcp_link *tcp, const struct record *record)
{
    if (record->value < tcp->link.completed || record->value > tcp->link.posted)
        return reject(tcp, record);
    tcp->link.completed = record->value;
    return 0;
}

ALWAYS_INLINE size_t apply(struct tcp_link *tcp, const struct record *record, size_t available)
{
    switch (record->type) {
    case RECORD_WRITE:
    case RECORD_REPLY:
        return apply_payload(tcp, record, available);
    case RECORD_READ:
        return apply_read(tcp, record);
    case RECORD_AM:
    case RECORD_NOTIFY:
        return apply_am(tcp, record, available);
    case RECORD_ACKNOWLEDGE:
        return apply_acknowledgement(tcp, record);
    default:
        return reject(tcp, record);
    }
}

static void apply_input(struct tcp_link *tcp)
{
    size_t start = 0;
    size_t end = tcp->input_end;
    while (end - start >= sizeof(struct record)) {
        const struct record *record = (const struct record *)(tcp->input + start);
        size_t used = apply(tcp, record, end - start - sizeof(*record));
        if (used == NOT_YET)
            break;
        start += sizeof(*record) + used;
    }
    if (start)
        memmove(tcp->input, tcp->input + start, end - start);
    tcp->input_end = end - start;
}

static size_t read_ahead(const struct tcp_link *tcp)
{
    return tcp->reads_little ? READ_AHEAD_OF_LONG : TCP_INPUT_BYTES - tcp->input_end;
}

// Fills the rest of a long payload, its padding, and then the input buffer, which is empty.
static ssize_t read_direct(struct tcp_link *tcp)
{
    assert(tcp->input_end == 0);
    struct direct_receive *direct = &tcp->direct;
    char padding[8];
    // Other links get their turn after as much as a read of records takes.
    bool is_last = direct->left <= TCP_INPUT_BYTES;
    struct iovec parts[] = {{direct->next, min_size(direct->left, TCP_INPUT_BYTES)},
                            {padding, direct->padding_left},
                            {tcp->input, read_ahead(tcp)}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = is_last ? COUNT_OF(parts) : 1};
    ssize_t result = recvmsg(tcp->watch.descriptor, &message, 0);
    if (result <= 0)
        return result;

    size_t of_payload = min_size((size_t)result, direct->left);
    size_t of_padding = min_size((size_t)result - of_payload, direct->padding_left);
    direct->next += of_payload;
    direct->left -= of_payload;
    direct->padding_left -= of_padding;
    tcp->input_end = (size_t)result - of_payload - of_padding;
    if (!direct->left && !direct->padding_left)
        payload_landed(tcp, &direct->record);
    return result;
}

static ssize_t read_records(struct tcp_link *tcp)
{
    ssize_t result = recv(tcp->watch.descriptor, tcp->input + tcp->input_end, read_ahead(tcp), 0);
    if (result <= 0)
        return result;
    tcp->input_end += (size_t)result;
    tcp->reads_little &= tcp->input_end < READ_AHEAD_OF_LONG;
    return result;
}

static size_t read_socket(struct tcp_link *tcp)
{
    bool is_direct = tcp->direct.left || tcp->direct.padding_left;
    ssize_t result = is_direct ? read_direct(tcp) : read_records(tcp);
    if (result == 0 || (result < 0 && errno != EAGAIN && errno != EINTR))
        tcp_fail(tcp, result == 0 ? 0 : errno);
    return result > 0 ? (size_t)result : 0;
}

static void schedule_acknowledgement(struct tcp_link *tcp)
{
    struct tcp_endpoint *endpoint = tcp_endpoint_of(tcp->link.endpoint);
    // In the middle of a record the acknowledgement can wait: the rest is sure to come, and one
    // acknowledgement then covers it too.
    bool more_comes = tcp->direct.left || (tcp->input_end && !tcp->stalled);
    if (more_comes && tcp->unacked_bytes < MAX_UNACKED_BYTES)
        return;
    tcp->unacked_bytes = 0;
    if (tcp->ack_due || tcp->applied == tcp->acknowledged)
        return;
    tcp->ack_due = true;
    tcp->next_ack_due = endpoint->ack_due;
    endpoint->ack_due = tcp;
}

size_t tcp_receive(struct tcp_link *tcp)
{
    bool resuming = tcp->stalled;
    size_t bytes = tcp->closed || resuming ? 0 : read_socket(tcp);
    if (tcp->closed || (!resuming && !bytes))
        return 0;
    tcp->unacked_bytes += bytes;
    uint64_t applied = tcp->applied;
    uint64_t replies = tcp->replies;
    tcp->stalled = false;
    tsan_acquire(TSAN_FROM_NODE);
    apply_input(tcp);
    tsan_release(TSAN_FROM_NETWORK);
    tcp_update_watch(tcp);
    if (resuming && tcp->applied == applied)
        return 0;

    tcp->link.endpoint->activity++;
    tcp_endpoint_of(tcp->link.endpoint)->last_used = tcp;
    if (tcp->replies != replies)
        tcp_flush(&tcp->link);
    schedule_acknowledgement(tcp);
    return bytes;
}
