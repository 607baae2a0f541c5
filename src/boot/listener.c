#include "boot/listener.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/awake.h"
#include "base/log.h"
#include "boot/wait.h"
#include "socket/challenge.h"

#define MAX_CLIENTS 16
// When MAX_CLIENTS are unauthenticated, the oldest is dropped for a new one after this long. A real
// PE then connects again.
#define EVICT_AFTER (100 * MILLISECOND)
#define WITHDRAW_TIMEOUT (100 * MILLISECOND)

// A connection that has yet to pass the challenge.
struct client {
    int socket;
    uint64_t since;
    struct challenge challenge;
};

struct listener {
    int socket;
    struct key key;
    int pe;
    int n_clients;
    struct client clients[MAX_CLIENTS]; // oldest first
};

struct listener *listener_open(const char *call, struct socket_address address, struct key key,
                               int pe)
{
    // Only PE 0 listens at an address that the user has chosen.
    const char *remedy = pe == 0 ? "; give each job its own unique ID and port, and one PE 0" : "";
    int socket = socket_listen(call, &address, remedy);
    if (socket < 0)
        return NULL;
    struct listener *listener = must_allocate(1, sizeof *listener);
    *listener = (struct listener){.socket = socket, .key = key, .pe = pe};
    return listener;
}

void listener_close(struct listener *listener)
{
    if (!listener)
        return;
    for (int i = 0; i < listener->n_clients; i++)
        close(listener->clients[i].socket);
    close(listener->socket);
    free(listener);
}

struct socket_address listener_address(const struct listener *listener)
{
    return socket_own_address(listener->socket);
}

// Takes a client off the list, and returns its socket.
static int remove_client(struct listener *listener, int index)
{
    assert(index >= 0 && index < listener->n_clients);
    int socket = listener->clients[index].socket;
    listener->n_clients--;
    memmove(&listener->clients[index], &listener->clients[index + 1],
            (size_t)(listener->n_clients - index) * sizeof(struct client));
    return socket;
}

static void accept_client(struct listener *listener)
{
    if (listener->n_clients == MAX_CLIENTS)
        close(remove_client(listener, 0));
    int socket = socket_accept(listener->socket, 0);
    if (socket >= 0) {
        struct client *client = &listener->clients[listener->n_clients++];
        *client = (struct client){.socket = socket, .since = awake_now()};
        challenge_expect(&client->challenge, listener->key, listener->pe);
    }
}

// The answer is empty: its arrival tells the client that it has been accepted.
static enum challenge_status authenticate(struct client *client, struct auth_request *request)
{
    enum challenge_status status =
        challenge_receive_request(&client->challenge, client->socket, request, sizeof *request);
    const struct parties *parties = &client->challenge.parties;
    if (parties->purpose == PURPOSE_WITHDRAW) {
        *request = (struct auth_request){.purpose = PURPOSE_WITHDRAW, .pe = parties->initiator};
        return CHALLENGE_DONE;
    }
    if (status == CHALLENGE_DONE && !challenge_answer(&client->challenge, client->socket, "", 0))
        return CHALLENGE_FAILED;
    return status;
}

// Waits for input from any client, or for a new connection if there is room for one. The listening
// socket comes last in `inputs`.
static void poll_clients(const struct listener *listener, struct pollfd *inputs, uint64_t deadline)
{
    for (int i = 0; i < listener->n_clients; i++)
        inputs[i] = (struct pollfd){.fd = listener->clients[i].socket, .events = POLLIN};
    uint64_t evictable_at =
        listener->n_clients < MAX_CLIENTS ? 0 : listener->clients[0].since + EVICT_AFTER;
    bool room = evictable_at <= awake_now();
    inputs[listener->n_clients] =
        (struct pollfd){.fd = room ? listener->socket : -1, .events = POLLIN};
    uint64_t end = boot_wait_next_check(room ? deadline : earlier(deadline, evictable_at));
    poll(inputs, (nfds_t)listener->n_clients + 1, milliseconds_until(end));
}

int listener_accept(struct listener *listener, struct auth_request *request, uint64_t deadline)
{
    while (awake_now() < deadline) {
        if (!boot_wait_goes_on())
            return -1;
        struct pollfd inputs[MAX_CLIENTS + 1];
        poll_clients(listener, inputs, deadline);
        bool has_new_client = inputs[listener->n_clients].revents;
        for (int index = listener->n_clients - 1; index >= 0; index--) {
            enum challenge_status status = inputs[index].revents
                                               ? authenticate(&listener->clients[index], request)
                                               : CHALLENGE_PENDING;
            if (status == CHALLENGE_DONE)
                return remove_client(listener, index);
            if (status == CHALLENGE_FAILED)
                close(remove_client(listener, index));
        }
        if (has_new_client)
            accept_client(listener);
    }
    errno = ETIMEDOUT;
    return -1;
}

static bool authenticate_to_listener(int socket, struct key key, const struct auth_request *request,
                                     uint64_t deadline)
{
    struct challenge challenge;
    struct parties parties = {request->pe, request->acceptor, request->purpose};
    if (!challenge_initiate(&challenge, socket, key, parties))
        return false;
    enum challenge_status status = CHALLENGE_PENDING;
    char empty;
    // The answer has no deadline: giving up then could leave the listener with an accepted socket
    // that nobody uses.
    while (status == CHALLENGE_PENDING &&
           boot_await(socket, challenge.step == STEP_ANSWER ? NO_DEADLINE : deadline))
        status = challenge_receive_answer(&challenge, socket, request, sizeof *request, &empty, 0);
    return status == CHALLENGE_DONE;
}

int listener_connect(const struct socket_address *address, struct key key,
                     const struct auth_request *request, uint64_t deadline)
{
    // A full listener drops slow clients, so this tries again. One that has closed refuses the next
    // attempt.
    for (int attempts = 0; attempts < 100; attempts++) {
        int socket = socket_connect_while(address, deadline, boot_wait_goes_on);
        if (socket < 0 || authenticate_to_listener(socket, key, request, deadline))
            return socket;
        socket_drop(socket);
        if (errno != ECONNRESET && errno != EPIPE)
            break;
    }
    return -1;
}

bool listener_withdraw(const struct socket_address *address, struct key key, int pe)
{
    int socket = socket_connect(address, deadline_after(WITHDRAW_TIMEOUT));
    if (socket < 0)
        return false;
    struct challenge challenge;
    bool sent =
        challenge_initiate(&challenge, socket, key, (struct parties){pe, 0, PURPOSE_WITHDRAW});
    close(socket);
    return sent;
}
