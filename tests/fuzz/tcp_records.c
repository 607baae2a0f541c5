// Fuzzes the TCP transport's input: records from a peer that has proved the secret and may send
// anything.
#include <errno.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "net/tcp/link.h"
#include "network.h"

static struct net_region *regions[2];
static struct tcp_endpoint endpoint;
static struct tcp_link *link;
static char *replies; // where the link's own reads and active messages end

static struct input *stream;
static struct input arriving; // what the socket has
static size_t zeros;          // and behind that, so that long payloads cost no input
static size_t socket_room;

static size_t receive(char *bytes, size_t length)
{
    size_t taken = min_size(length, arriving.left + zeros);
    zeros -= taken - min_size(taken, arriving.left);
    input_take(&arriving, bytes, taken);
    return taken;
}

static ssize_t or_try_again(size_t count)
{
    errno = EAGAIN;
    return count ? (ssize_t)count : -1;
}

WRAPPER(ssize_t, recv, int socket, void *bytes, size_t length, int flags)
{
    (void)socket, (void)flags;
    FUZZ_REQUIRE(length > 0); // or a full buffer would pass for a hang-up
    return or_try_again(receive(bytes, length));
}

WRAPPER(ssize_t, recvmsg, int socket, struct msghdr *message, int flags)
{
    (void)socket, (void)flags;
    size_t got = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        got += receive(message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
    return or_try_again(got);
}

WRAPPER(ssize_t, send, int socket, const void *bytes, size_t length, int flags)
{
    (void)socket, (void)bytes, (void)flags;
    size_t sent = min_size(length, socket_room);
    socket_room -= sent;
    return or_try_again(sent);
}

WRAPPER(ssize_t, sendmsg, int socket, const struct msghdr *message, int flags)
{
    size_t length = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++) {
        const struct iovec *part = &message->msg_iov[i];
        FUZZ_REQUIRE(!__asan_region_is_poisoned(part->iov_base, part->iov_len));
        length += part->iov_len;
    }
    return send(socket, NULL, length, flags);
}

void tcp_update_watch(struct tcp_link *tcp)
{
    (void)tcp;
}

void tcp_abandon(struct tcp_link *tcp)
{
    tcp->closed = true;
}

void tcp_fail(struct tcp_link *tcp, int error)
{
    (void)tcp, (void)error;
    fuzz_violated("this socket never fails");
}

static void take_input(void)
{
    endpoint.stalled = NULL;
    tcp_receive(link);
}

static void arrive(const void *bytes, size_t length, size_t zeros_behind)
{
    arriving = (struct input){bytes, length};
    zeros = zeros_behind;
    for (int turns = 0; turns < 8 && (arriving.left || zeros); turns++)
        take_input();
}

static void arrive_raw(void)
{
    uint8_t bytes[256];
    size_t length = input_choose(stream, sizeof(bytes));
    input_take(stream, bytes, length);
    arrive(bytes, length, 0);
}

static void arrive_record(void)
{
    struct record record = {(uint16_t)input_choose(stream, RECORD_ACKNOWLEDGE + 2),
                            (uint16_t)input_choose(stream, 3), (uint32_t)input_size(stream),
                            input_size(stream)};
    bool has_payload = record.type != RECORD_READ && record.type != RECORD_ACKNOWLEDGE;
    arrive(&record, sizeof(record), has_payload ? padded(record.length) : 0);
}

static void post_own_request(void)
{
    size_t length = 1 + input_size(stream) % TCP_CHUNK_BYTES;
    struct net_transfer transfer = {
        &regions[0]->key,       0, replies + TCP_CHUNK_BYTES - length, NULL, length,
        input_choose(stream, 2)};
    (input_choose(stream, 2) ? tcp_read : tcp_write)(&link->link, &transfer);
}

static void extend_own_am(void)
{
    uint64_t header = 0;
    struct net_link *own = &link->link;
    struct net_am am = {.header = &header, .header_length = sizeof(header)};
    if (!own->room && tcp_send_am(own, &am))
        tcp_extend_am(own, sizeof(header));
    if (!own->room)
        return;
    FUZZ_REQUIRE(own->room_end <= link->output + TCP_OUTPUT_BYTES);
    own->room += min_size(input_size(stream) / 16 * 16, (size_t)(own->room_end - own->room));
}

static void drain_socket(void)
{
    socket_room += input_size(stream);
    tcp_flush(&link->link);
}

static void converse(struct input *input)
{
    static void (*const steps[])(void) = {arrive_raw,    arrive_record, post_own_request,
                                          extend_own_am, drain_socket,  take_input};
    for (int count = 0; input->left && count < 64; count++) {
        steps[input_choose(input, COUNT_OF(steps))]();
        // The buffers lie in one struct, where the sanitizer would not see them overflow.
        FUZZ_REQUIRE(link->input_end <= TCP_INPUT_BYTES && link->output_end <= TCP_OUTPUT_BYTES);
        FUZZ_REQUIRE(link->output_start <= link->output_end);
        FUZZ_REQUIRE(link->awaited_bytes <= TCP_REPLY_WINDOW);
        FUZZ_REQUIRE(link->awaited_read_bytes <= TCP_READ_WINDOW);
        FUZZ_REQUIRE(link->loans.end - link->loans.first <= TCP_MAX_LOANS);
        FUZZ_REQUIRE(link->loans.fleeting_bytes <= link->loans.bytes);
        FUZZ_REQUIRE(link->link.completed <= link->link.posted);
    }
}

static struct net_region *new_region(size_t length)
{
    struct net_reason why;
    return tcp_register(&(struct net_memory){calloc(1, length), length, .dmabuf = -1}, &why);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!link) {
        regions[0] = new_region(TCP_CHUNK_BYTES + 4096);
        regions[1] = new_region(13);
        replies = calloc(1, TCP_CHUNK_BYTES);
        link = malloc(sizeof(*link));
    }
    struct input input = {data, size};
    stream = handler_input = &input;
    arriving = (struct input){data, 0};
    zeros = socket_room = 0;
    endpoint = (struct tcp_endpoint){.endpoint.handler = serve_anyhow};
    memset(link, 0, offsetof(struct tcp_link, input));
    link->link = (struct net_link){.endpoint = &endpoint.endpoint, .up = true};
    fuzz_survives(converse, &input);
    tcp_free_copies(link);
    return 0;
}
