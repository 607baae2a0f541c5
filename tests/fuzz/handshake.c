// The control socket: those who call or are called say anything, in any pieces, with or without the
// job's secret.
#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/settings.h"
#include "net/control.h"
#include "net/tcp.h"
#include "network.h"

#define CALLERS 4
#define PES 3

struct job job = {.pe = 1, .n_pes = PES, .n_machines = 1, .machine_of = (const int[PES]){0}};
struct net net = {.transport = &tcp_transport};

static struct net_endpoint *endpoint;
static int next_socket = -1; // for accept4 or socket

static struct caller {
    int socket;
    enum role role;
    bool proved; // or at least has said nothing yet but the secret
    size_t said;
} callers[CALLERS];

void boot_allgather(const void *mine, size_t size, void *all)
{
    for (size_t pe = 0; pe < PES; pe++)
        memcpy((char *)all + pe * size, mine, size);
}

void boot_await_first_cause(void) {}

// A descriptor on which nothing ever happens.
WRAPPER(int, address_listen, uint16_t *port)
{
    *port = 0;
    return eventfd(0, 0);
}

WRAPPER(int, accept4, int listener, struct sockaddr *address, socklen_t *length, int flags)
{
    (void)listener, (void)address, (void)length, (void)flags;
    return next_socket;
}

// A dialler's second attempt gets none.
WRAPPER(int, socket, int family, int type, int protocol)
{
    (void)family, (void)type, (void)protocol;
    errno = EAFNOSUPPORT;
    return next_socket;
}

WRAPPER(int, connect, int socket, const struct sockaddr *address, socklen_t length)
{
    (void)socket, (void)address, (void)length;
    return 0;
}

static bool has_proved(const struct caller *caller)
{
    return caller->proved && caller->said >= sizeof(struct introduction);
}

// No caller is answered who has not proved the secret.
static void hang_up(struct caller *caller)
{
    char answer;
    FUZZ_REQUIRE(has_proved(caller) || caller->role == ROLE_ACCEPTOR ||
                 recv(caller->socket, &answer, 1, 0) <= 0);
    close(caller->socket);
    *caller = (struct caller){0};
}

static void meet(struct caller *caller, struct input *input)
{
    int pair[2];
    FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    int peer = (int)input_choose(input, PES);
    bool is_called = input_choose(input, 2) && !*control_slot(endpoint->control, peer, 0);
    *caller = (struct caller){pair[0], is_called ? ROLE_ACCEPTOR : ROLE_DIALLER, true, 0};
    next_socket = pair[1];
    if (is_called)
        net_link_to(endpoint, peer, 0);
    else
        control_accept(&endpoint->control->listener, 0);
    next_socket = -1;
}

static void speak(struct caller *caller, struct input *input)
{
    struct introduction words = {.pe = input_choose(input, PES + 2) - 1,
                                 .lane = (uint16_t)input_choose(input, NET_MAX_LANES + 2)};
    size_t length = sizeof(words);
    memcpy(words.proof, job.secret + (size_t)PROOF_BYTES * input_choose(input, 2), PROOF_BYTES);
    if (input_choose(input, 2))
        input_take(input, (char *)&words + input_choose(input, 24), input_choose(input, 24));
    if (input_choose(input, 2))
        length = input_choose(input, 256);
    size_t start = caller->said < sizeof(words) ? caller->said : PROOF_BYTES;
    length = min_size(length, sizeof(words) - start);
    for (size_t at = start; at < start + length && at < PROOF_BYTES; at++)
        caller->proved &= words.proof[at] == job.secret[(size_t)PROOF_BYTES * caller->role + at];
    send(caller->socket, (char *)&words + start, length, MSG_NOSIGNAL);
    caller->said += length;
}

static bool any_proved;

static void converse(struct input *input)
{
    for (int count = 0; input->left && count < 32; count++) {
        struct caller *caller = &callers[input_choose(input, CALLERS)];
        if (!caller->socket)
            meet(caller, input);
        if (input_choose(input, 8) == 7)
            hang_up(caller);
        else
            speak(caller, input);
        any_proved |= has_proved(caller);
        net_poll(endpoint, true);
        for (struct connection *each = endpoint->control->connections; each; each = each->next)
            FUZZ_REQUIRE(any_proved || !each->joined);
    }
}

static void shrug(const struct net_link *link, const char *message)
{
    (void)link, (void)message;
}

// Beyond the handshake the bytes are records, which have a fuzzer of their own.
WRAPPER(void, tcp_receive, void *link)
{
    (void)link;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < JOB_SECRET_BYTES; i++)
        job.secret[i] = (uint8_t)(i * 37 + 1);
    settings.link_timeout = 30;
    net.on_loss = shrug;
    any_proved = false;
    net_open_endpoints(&endpoint, 1, NULL);
    FUZZ_REQUIRE(fuzz_survives(converse, &(struct input){data, size}));
    for (struct caller *caller = callers; caller < callers + CALLERS; caller++)
        if (caller->socket)
            hang_up(caller);
    net_close_endpoints(&endpoint, 1);
    return 0;
}
