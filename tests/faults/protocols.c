// What the library makes of nonsense in its rings and on its own sockets, all of one PE.
#include <arpa/inet.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "boot/stream.h"
#include "faults/cases.h"
#include "msg/channel.h"
#include "msg/progress.h"
#include "net/control.h"
#include "net/select.h"
#include "proxy/ring.h"

static long word;

static void run_command(struct ferry_command command)
{
    static _Alignas(CACHE_LINE) char memory[1 << 17];
    static struct ring ring;
    CHECK(ferry_ring_bytes(256) <= sizeof(memory));
    ring_open(&ring, shards, LANE_DEVICE, memory, 256);
    command.segment = SEGMENT_CONTROL;
    ring.slots[0] = ferry_slot_encode(&command, 1);
    ring_run_command(&ring, &ring.slots[0]);
}

#define BAD_COMMAND(name, cause, ...)                                                              \
    FATAL(command_##name, "a kernel's command (operation *) " cause "; a stray store",             \
          run_command((struct ferry_command){__VA_ARGS__}))

BAD_COMMAND(opcode, "is no command", .opcode = 15)
BAD_COMMAND(pe, "names a PE that its ring does not serve", .width = 8, .pe = 1)
BAD_COMMAND(offset, "lies outside symmetric memory", .width = 8, .offset = 1L << 40)
BAD_COMMAND(width, "has no such width", .width = 9)
BAD_COMMAND(atomic, "is no atomic that the proxy can perform", .opcode = FERRY_OP_ATOMIC,
            .width = 2)
BAD_COMMAND(length, "is too long for the bounce space", .opcode = FERRY_OP_PUT_BOUNCED,
            .b = FERRY_MAX_BOUNCED + 1)
BAD_COMMAND(address, "points at local memory that the proxy cannot reach", .opcode = FERRY_OP_PUT,
            .b = 8)
BAD_COMMAND(flush, "needs a GPU heap", .opcode = FERRY_OP_FLUSH)
BAD_COMMAND(team, "names no team", .opcode = FERRY_OP_SYNC)

// Comes while this PE's first send is on offer.
static void receive_record(struct record record)
{
    static char message[LONGEST_EAGER + 1];
    shmemx_msg_send_nb(message, sizeof(message), 1, 0);
    progress_lock();
    CHECK(channel_begin(0, &record));
    channel_end(0);
    channel_publish(0, true);
    progress_unlock();
    shmemx_msg_recv(&word, sizeof(word), 0, 0, NULL);
}

#define BAD_RECORD(name, ...)                                                                      \
    FATAL(record_##name, "a message from PE 0 is malformed",                                       \
          receive_record((struct record){__VA_ARGS__}))

BAD_RECORD(kind, .kind = 9)
BAD_RECORD(source, .kind = RECORD_OFFER, .length = 8, .segment = SEGMENT_GPU)
BAD_RECORD(send, .kind = RECORD_RELEASE, .send = 7)
BAD_RECORD(piece, .kind = RECORD_PULL, .length = 1 << 20)

#define OVER_TCP "FERRY_DIRECT=0 FERRY_TRANSPORT=tcp FERRY_CONNECT_TIMEOUT=0.1"

static struct place loopback(uint16_t port)
{
    return (struct place){.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}},
                          .length = sizeof(struct sockaddr_in)};
}

// Answers each hello with `reply`, and hangs up.
static const char *reply;

static void *impersonate(void *listener)
{
    for (;;) {
        struct introduction hello;
        int stream = accept(*(int *)listener, NULL, NULL);
        stream_receive(stream, &hello, sizeof(hello), NO_DEADLINE);
        stream_send(stream, reply, strlen(reply));
        close(stream);
    }
    return NULL;
}

// Sends the PE's next call to a port of the test's. With no reply, nothing listens there.
static void dial_impostor(const char *its_reply)
{
    static int listener;
    struct place place = loopback(0);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_EQUAL(bind(listener, &place.any, place.length), 0);
    reply = its_reply;
    if (reply) {
        CHECK_EQUAL(listen(listener, 8), 0);
        pthread_detach(thread_start("impostor", impersonate, &listener));
    }
    shmem_init();
    place = stream_own_place(listener);
    shards->endpoint->control->peer_ports[0] = place_port(&place);
    shmem_long_g(&word, 0);
}

#define CANNOT_REACH "cannot reach PE 0 at 127.0.0.1, port *: "

CASE(dial_closed_port, 1, OVER_TCP, 1, CANNOT_REACH "Connection refused; check that it is alive")
{
    dial_impostor(NULL);
}

CASE(dial_one_that_hangs_up, 1, OVER_TCP, 1, CANNOT_REACH "it hung up")
{
    dial_impostor("");
}

CASE(dial_another_program, 1, OVER_TCP, 1, CANNOT_REACH "another program answered")
{
    dial_impostor("HTTP/1.1 400 Bad Request");
}

// Calls the PE as a peer would, up to the point where the caller says that it is ready.
static int introduce(void)
{
    shmem_init();
    struct place place = loopback(shards->endpoint->control->port);
    int stream = stream_connect(&place, NO_DEADLINE);
    struct introduction hello = {0};
    memcpy(hello.proof, job.secret, PROOF_BYTES);
    CHECK(stream_send(stream, &hello, sizeof(hello)));
    CHECK(stream_receive(stream, &hello, sizeof(hello), NO_DEADLINE));
    return stream;
}

CASE(caller_hangs_up, 1, OVER_TCP, 1, "lost the connection to PE 0: it hung up")
{
    close(introduce());
    pause();
}

// The fields of a record of src/net/tcp_link.h.
static void send_request(uint16_t type, uint32_t length, uint64_t value)
{
    struct {
        uint16_t type, region;
        uint32_t length;
        uint64_t value, payload;
    } request = {type, 0, length, value, 0};
    int stream = introduce();
    CHECK(stream_send(stream, "", 1) && stream_send(stream, &request, sizeof(request)));
    pause();
}

#define BAD_REQUEST(name, type, length, value)                                                     \
    CASE(request_##name, 1, OVER_TCP, 1, "PE 0 sent an invalid request (type " #type ",")          \
    {                                                                                              \
        send_request(type, length, value);                                                         \
    }

BAD_REQUEST(of_no_type, 99, 0, 0)
BAD_REQUEST(to_read_too_far, 2, 8, 1L << 40)
BAD_REQUEST(with_long_call, 3, 1 << 20, 0)
BAD_REQUEST(with_unasked_reply, 5, 8, 0)
BAD_REQUEST(acknowledging_nothing, 6, 0, 5)

static struct net_transport changeable;

static struct net_region *refuse_memory(const struct net_memory *memory, struct net_reason *why)
{
    (void)memory;
    snprintf(why->text, sizeof(why->text), "it is refused");
    return NULL;
}

static const struct net_transport *make_changeable(const struct net_transport *transport,
                                                   struct net_abilities *abilities)
{
    (void)abilities;
    changeable = *transport;
    return &changeable;
}

CASE(one_pe_cannot_register, 2, OVER_TCP, 0,
     "the host heap has no room for 8 bytes: on PE 1, it is refused")
{
    net_set_wrapper(make_changeable);
    shmem_init();
    __typeof__(refuse_memory) *usual = changeable.register_memory;
    changeable.register_memory = forked_pe == 1 ? refuse_memory : usual;
    CHECK(!shmem_malloc(8));
    changeable.register_memory = usual;
    CHECK(shmem_malloc(8));
    shmem_finalize();
}
