// Fuzzes wire-up. The input is all that other processes send a PE during one step of wire-up. Every
// socket is a socket pair or an abstract socket of this process: no address in the input is ever
// connected to.
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/layout.h"
#include "boot/monitor.h"
#include "boot/rendezvous.h"
#include "boot/same_config.h"
#include "boot/tree.h"
#include "fuzz.h"

#define MAX_PES 20

struct job job;

static struct input *current;
static bool listener_is_real;
static int n_monitor_sockets;

int __real_listener_accept(struct listener *listener, struct auth_request *request,
                           uint64_t deadline);
int __real_poll(struct pollfd *inputs, nfds_t count, int timeout);

void monitor_add(int pe, int socket)
{
    (void)pe;
    FUZZ_REQUIRE(++n_monitor_sockets <= TREE_MAX_NEIGHBOURS);
    close(socket);
}

void boot_allgather(const void *mine, size_t size, void *all)
{
    tree_exchange(EXCHANGE_GATHER, mine, size, all);
}

static void send_piece(int socket)
{
    char bytes[255 * 8];
    size_t length = input_choose(current, 256) * 8;
    input_take(current, bytes, length);
    socket_send(socket, bytes, length);
    shutdown(socket, SHUT_WR);
}

// A socket that brings the next piece of the input, and then ends.
static int socket_from_input(void)
{
    int ends[2];
    FUZZ_REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    send_piece(ends[1]);
    return ends[0];
}

// Once the input is used up, nothing more will come.
int __wrap_poll(struct pollfd *inputs, nfds_t count, int timeout)
{
    (void)timeout;
    int ready = __real_poll(inputs, count, 0);
    if (ready == 0)
        job_fail(STATUS_TIMEOUT, NULL, "would wait for ever");
    return ready;
}

int __wrap_listener_accept(struct listener *listener, struct auth_request *request,
                           uint64_t deadline)
{
    if (listener_is_real)
        return __real_listener_accept(listener, request, deadline);
    errno = ETIMEDOUT;
    if (!current->left)
        job_fail(STATUS_TIMEOUT, NULL, "would wait for ever");
    return input_take(current, request, sizeof(*request)) ? socket_from_input() : -1;
}

int __wrap_listener_connect(const struct socket_address *address, struct key key,
                            const struct auth_request *request, uint64_t deadline)
{
    (void)key, (void)request, (void)deadline;
    FUZZ_REQUIRE(address->length <= offsetof(struct socket_address, length));
    errno = ECONNREFUSED;
    return input_choose(current, 8) ? socket_from_input() : -1;
}

static struct listener *open_listener(void)
{
    struct socket_address address = address_unnamed();
    struct listener *listener = listener_open("init", address, key_from_text("a secret"), 0);
    FUZZ_REQUIRE(listener);
    return listener;
}

// The proof hashes a fresh random number, so no input can hold it.
static void accept_unauthenticated(struct input *input)
{
    struct listener *listener = open_listener();
    struct socket_address address = listener_address(listener);
    for (unsigned clients = input_choose(input, MAX_PES); clients > 0; clients--)
        send_piece(socket_connect(&address, NO_DEADLINE));
    struct auth_request request;
    listener_is_real = true;
    if (listener_accept(listener, &request, NO_DEADLINE) >= 0)
        fuzz_violated("only a client with the key is admitted");
    listener_close(listener);
}

static void host(struct input *input)
{
    (void)input;
    job.pe = 0;
    rendezvous_serve("init", open_listener());
}

static void join(struct input *input)
{
    (void)input;
    rendezvous_join("init", &(struct unique_id){0}, true);
}

static void grow_tree(struct input *input)
{
    for (unsigned links = (job.pe != 0) + input_choose(input, 3); links > 0; links--)
        tree_add((int)links, socket_from_input());
}

static void agree(struct input *input)
{
    grow_tree(input);
    require_same_config("init");
}

static void lay_out(struct input *input)
{
    grow_tree(input);
    struct pe_location own = {0};
    struct pe_location *all = must_allocate((size_t)job.n_pes, sizeof(*all));
    boot_allgather(&own, sizeof(own), all);
    layout_derive(all);
    FUZZ_REQUIRE(job.local_pes[job.local_rank] == job.pe);
    for (int pe = 0; pe < job.n_pes; pe++)
        FUZZ_REQUIRE(job.node_of[pe] < job.n_nodes && job.machine_of[pe] < job.n_machines);
    layout_free();
    free(all);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const steps[])(struct input *) = {accept_unauthenticated, host, join, agree,
                                                    lay_out};
    struct input input = {data, size};
    current = &input;
    listener_is_real = false;
    n_monitor_sockets = 0;
    settings.start_timeout = 1;
    job = (struct job){.n_pes = 1 + (int)input_choose(&input, MAX_PES)};
    job.pe = (int)input_choose(&input, (unsigned)job.n_pes);

    int first_free = dup(STDERR_FILENO);
    void (*step)(struct input *) = steps[input_choose(&input, COUNT_OF(steps))];
    if (size % 2)
        fuzz_runs_on(step, &input);
    else
        fuzz_survives(step, &input);
    tree_close();
    closefrom(first_free);
    return 0;
}
