// Serves peers' requests, trusting none of their fields.
#include "base/copy.h"
#include "heap/atomic.h"
#include "proxy/message.h"
#include "proxy/shard.h"

static bool read_atomic(const struct message *message, size_t length, size_t reply_length,
                        struct request *request)
{
    bool compares = message->atomic == FERRY_ATOMIC_COMPARE_SWAP;
    if (length != (compares ? sizeof(*message) : MESSAGE_ATOMIC_BYTES))
        return false;
    request->length = message->width;
    request->atomic = message->atomic;
    request->operand = message->operand;
    request->comparand = compares ? message->comparand : 0;
    return reply_length == 0 || reply_length == message->width;
}

static bool read_request(const struct message *message, size_t length, size_t reply_length,
                         struct request *request)
{
    request->kind = message->kind;
    request->offset = message->offset;
    switch (message->kind) {
    case REQUEST_PUT:
        request->length = length - MESSAGE_TRANSFER_BYTES;
        request->payload = (const char *)message + MESSAGE_TRANSFER_BYTES;
        return request->length > 0 && reply_length == 0;
    case REQUEST_GET:
        request->length = reply_length;
        return reply_length > 0;
    case REQUEST_ATOMIC:
        return read_atomic(message, length, reply_length, request);
    default:
        return false;
    }
}

static enum net_answer serve_by_cpu(const struct segment *segment, const struct request *request)
{
    if (segment->device)
        return NET_INVALID;
    char *place = segment->base + request->offset;
    struct atomic_op op = {request->atomic, (uint32_t)request->length, request->operand,
                           request->comparand};
    if (request->kind == REQUEST_ATOMIC)
        atomic_apply(place, op, request->reply);
    else if (request->kind == REQUEST_PUT)
        copy_untorn(place, request->payload, request->length);
    else
        copy_untorn(request->reply, place, request->length);
    return NET_SERVED;
}

enum net_answer serve_message(struct net_link *link, const void *bytes, size_t length, void *reply,
                              size_t reply_length)
{
    const struct message *message = bytes;
    struct request request = {.reply = reply_length ? reply : NULL};
    if (length < MESSAGE_TRANSFER_BYTES || message->segment >= FERRY_MAX_SEGMENTS ||
        !read_request(message, length, reply_length, &request))
        return NET_INVALID;

    struct segment *segment = &segments[message->segment];
    if (!segment_holds(segment, request.offset, request.length) || segment->local_only)
        return NET_INVALID;
    if (request.kind == REQUEST_ATOMIC &&
        !atomic_is_valid(segment->base + request.offset, request.atomic, request.length))
        return NET_INVALID;

    // Collectives and messages signal with atomics.
    if (link->lane == LANE_MESSAGES)
        shards[link->endpoint->index].news |= WAKE_FOR_MESSAGES;
    if (link->lane == LANE_COLLECTIVES)
        shards[link->endpoint->index].news |= WAKE_FOR_LIBRARY;
    if (!segment->serve)
        return serve_by_cpu(segment, &request);
    enum net_answer answer = segment->serve(segment, &request, &link->server_state);
    if (answer != NET_LATER)
        link->server_state = NULL;
    return answer;
}
