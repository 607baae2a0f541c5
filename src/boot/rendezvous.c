#include "boot/rendezvous.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/awake.h"
#include "base/failure.h"
#include "base/log.h"
#include "base/pe_list.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/monitor.h"
#include "boot/tree.h"
#include "boot/wait.h"

enum purpose {
    FOR_ARRIVAL = 1,
    FOR_TREE,
    FOR_MONITOR
};

enum arrival_status {
    ACCEPTED,
    OTHER_SIZE,
    DUPLICATE_PE
};

// PEs take positions in the order of their arrival. The parent of position p is at (p - 1) /
// TREE_FAN_OUT.
struct tree_member {
    int32_t pe;
    int32_t on_roots_machine; // so it is reached at whichever IP address reaches PE 0
    struct socket_address address;
};

// PE 0's reply to a PE that arrives.
struct answer {
    int32_t status;
    int32_t n_pes;
    int32_t position;
    struct tree_member parent;
};

// A PE keeps the socket of its arrival until it has reached its parent, and then sends one byte. So
// PE 0 notices if it fails before any monitor knows of it.
struct arrival {
    int pe;
    int socket;
};

// Beyond so many at once, or an eighth of the process's descriptors, only FERRY_START_TIMEOUT
// covers such a failure.
#define MAX_WATCHED_ARRIVALS 64
#define ARRIVAL_CHECK (5 * MILLISECOND)

// The connections that a PE still has to accept. Only PE 0 has the two tables.
struct server {
    const char *call;
    struct listener *listener;
    int tree_sockets_due; // one of each from each child
    int monitor_sockets_due;
    int n_arrived;
    struct tree_member *members; // by position
    bool *arrived;               // by PE
    int n_watched;
    struct arrival watched[MAX_WATCHED_ARRIVALS];
};

static uint64_t start_deadline(void)
{
    return deadline_after(clock_span(settings.start_timeout));
}

// When a wait that begins now has been a hang for long enough to end the job.
static uint64_t hang_deadline(void)
{
    return deadline_after(start_up_limit(settings.timeout));
}

static int children_of(int position)
{
    long later = job.n_pes - ((long)position * TREE_FAN_OUT + 1);
    return later < 0 ? 0 : (int)min_size((size_t)later, TREE_FAN_OUT);
}

static void check_answer(const char *call, const struct answer *answer, int pe, int n_pes)
{
    if (answer->status == OTHER_SIZE)
        job_fail(STATUS_INVALID, call,
                 "PE %d was told that the job has %d PEs, but PE 0 that it has %d", pe, n_pes,
                 answer->n_pes);
    else if (answer->status != ACCEPTED)
        job_fail(STATUS_INVALID, call, "two processes were told that they are PE %d", pe);
}

static struct tree_member member_for(int socket, const struct auth_request *request)
{
    struct socket_address own = socket_own_address(socket);
    struct tree_member member = {.pe = request->pe, .address = request->address};
    if (own.any.sa_family != AF_UNIX) {
        member.address = socket_peer_address(socket);
        address_set_port(&member.address, address_port(&request->address));
        member.on_roots_machine =
            address_is_loopback(&member.address) || address_same_host(&own, &member.address);
    }
    return member;
}

static void answer_arrival(struct server *server, int socket, const struct auth_request *request)
{
    struct answer answer = {.status = ACCEPTED, .n_pes = job.n_pes};
    if (request->n_pes != job.n_pes || request->pe < 0 || request->pe >= job.n_pes) {
        answer.status = OTHER_SIZE;
    } else if (server->arrived[request->pe]) {
        answer.status = DUPLICATE_PE;
    } else {
        server->arrived[request->pe] = true;
        answer.position = server->n_arrived++;
        answer.parent = server->members[(answer.position - 1) / TREE_FAN_OUT];
        server->members[answer.position] = member_for(socket, request);
    }
    socket_send(socket, &answer, sizeof answer);
    if (answer.status == ACCEPTED && server->n_watched < MAX_WATCHED_ARRIVALS &&
        server->n_watched < sysconf(_SC_OPEN_MAX) / 8)
        server->watched[server->n_watched++] = (struct arrival){request->pe, socket};
    else
        close(socket);
    check_answer(server->call, &answer, request->pe, request->n_pes);
}

static void check_arrivals(struct server *server)
{
    for (int i = server->n_watched - 1; i >= 0; i--) {
        struct arrival *arrival = &server->watched[i];
        char byte;
        if (!socket_receive(arrival->socket, &byte, 1, 0)) {
            if (errno == ETIMEDOUT)
                continue;
            monitor_fail_for_loss(arrival->pe);
        }
        close(arrival->socket);
        *arrival = server->watched[--server->n_watched];
    }
}

static void refuse_version(const char *call, int pe)
{
    job_fail(STATUS_INVALID, call,
             "PE %d does not follow this version's start-up; use one build of Ferry on every PE",
             pe);
}

static void refuse_connection(const struct server *server, int socket,
                              const struct auth_request *request)
{
    if (request->purpose == PURPOSE_WITHDRAW)
        job_fail(STATUS_PEER_LOST, server->call, "PE %d has failed to start; see its own error",
                 request->pe);
    else
        refuse_version(server->call, request->pe);
    close(socket);
}

static void take_connection(struct server *server, int socket, const struct auth_request *request)
{
    if (request->purpose == FOR_ARRIVAL && server->members)
        answer_arrival(server, socket, request);
    else if (request->purpose == FOR_TREE && server->tree_sockets_due-- > 0)
        tree_add(request->pe, socket);
    else if (request->purpose == FOR_MONITOR && server->monitor_sockets_due-- > 0)
        monitor_add(request->pe, socket);
    else
        refuse_connection(server, socket, request);
}

static bool expects_more(const struct server *server)
{
    return server->tree_sockets_due || server->monitor_sockets_due || server->n_watched ||
           (server->members && server->n_arrived < job.n_pes);
}

static const char *list_missing(const struct server *server, char text[PE_LIST_TEXT_BYTES])
{
    struct pe_list missing = {0};
    for (int pe = 0; server->members && pe < job.n_pes; pe++)
        if (!server->arrived[pe])
            pe_list_add(&missing, pe);
    return missing.count ? pe_list_text(&missing, text) : "a PE that arrived and never connected";
}

static void give_up(const struct server *server, bool hangs)
{
    char text[PE_LIST_TEXT_BYTES];
    if (hangs)
        job_fail(STATUS_TIMEOUT, server->call,
                 "waited %.1f s for %s to connect; FERRY_TIMEOUT ends the job",
                 (double)start_up_limit(settings.timeout) / (double)SECOND,
                 list_missing(server, text));
    else
        job_fail(
            STATUS_TIMEOUT, server->call,
            "gave up waiting for %s after %g s; check that every PE starts and can reach PE 0, or "
            "raise FERRY_START_TIMEOUT",
            list_missing(server, text), settings.start_timeout);
}

static void give_up_at_limit(const struct server *server)
{
    char text[PE_LIST_TEXT_BYTES];
    char awaited[PE_LIST_TEXT_BYTES + 64];
    snprintf(awaited, sizeof awaited, "%s to connect", list_missing(server, text));
    boot_give_up(server->call, awaited);
}

// Returns the next connection, or -1 with errno set. That is EAGAIN if only arrivals were checked.
static int accept_next(struct server *server, struct auth_request *request, uint64_t deadline)
{
    uint64_t end = server->n_watched ? earlier(deadline, awake_now() + ARRIVAL_CHECK) : deadline;
    int socket = listener_accept(server->listener, request, end);
    if (socket < 0 && errno == ETIMEDOUT && end < deadline)
        errno = EAGAIN;
    return socket;
}

// Only PE 0 knows who is missing and whether PEs still arrive, so only it reports. The others wait
// longer, so that it gives up first.
static void accept_all(struct server *server)
{
    bool is_root = server->members;
    uint64_t deadline = start_deadline();
    if (!is_root && deadline != NO_DEADLINE)
        deadline += START_GRACE;
    uint64_t hang = is_root ? hang_deadline() : NO_DEADLINE;
    uint64_t notice = is_root ? deadline_after(START_GRACE) : NO_DEADLINE;
    for (; expects_more(server) && !job_has_failed(); check_arrivals(server)) {
        struct auth_request request;
        char text[PE_LIST_TEXT_BYTES];
        uint64_t end = earlier(hang, deadline);
        int socket = accept_next(server, &request, earlier(notice, end));
        if (socket >= 0) {
            take_connection(server, socket, &request);
            hang = is_root ? hang_deadline() : NO_DEADLINE;
            boot_wait_note_progress();
        } else if (errno == EAGAIN) {
            continue;
        } else if (errno == ECANCELED) {
            give_up_at_limit(server);
        } else if (notice < end) {
            log_notice(server->call, "still waiting for %s to connect", list_missing(server, text));
            notice = NO_DEADLINE;
        } else {
            give_up(server, hang < deadline);
        }
    }
    while (server->n_watched)
        close(server->watched[--server->n_watched].socket);
}

void rendezvous_serve(const char *call, struct listener *listener)
{
    assert(job.pe == 0);
    struct server server = {.call = call,
                            .listener = listener,
                            .tree_sockets_due = children_of(0),
                            .monitor_sockets_due = children_of(0),
                            .n_arrived = 1,
                            .members = must_allocate((size_t)job.n_pes, sizeof(struct tree_member)),
                            .arrived = must_allocate((size_t)job.n_pes, sizeof(bool))};
    server.arrived[0] = true;
    boot_wait_begin();
    accept_all(&server);
    listener_close(listener);
    free(server.members);
    free(server.arrived);
}

// One PE's attempts to connect to PE 0.
struct client {
    const char *call;
    const struct unique_id *id;
    struct listener *listener;  // this PE's own, for its children
    struct socket_address root; // where PE 0 answered, or else the address for the error message
    int error;
    bool timed_out; // so an address may yet answer, even if PE 0 is known to be up
};

// Listens on the same kind of address as PE 0: Unix, loopback or every interface.
static struct listener *open_own_listener(const char *call, const struct unique_id *id)
{
    struct socket_address address =
        id->n_hosts ? unique_id_listening_address(id) : address_unnamed();
    if (id->n_hosts)
        address_set_port(&address, 0);
    return listener_open(call, address, id->key, job.pe);
}

static int try_each_address(struct client *client, uint64_t timeout, uint64_t deadline)
{
    struct socket_address addresses[UNIQUE_ID_MAX_HOSTS];
    int n_addresses = unique_id_addresses(client->id, addresses);
    client->timed_out = false;
    client->error = 0;
    for (int i = 0; i < n_addresses; i++) {
        struct auth_request request = {.purpose = FOR_ARRIVAL,
                                       .pe = job.pe,
                                       .acceptor = 0,
                                       .n_pes = job.n_pes,
                                       .address = listener_address(client->listener)};
        int socket = listener_connect(&addresses[i], client->id->key, &request,
                                      earlier(awake_now() + timeout, deadline));
        if (socket >= 0 || i == 0 || errno == EKEYREJECTED) {
            client->root = addresses[i];
            client->error = errno;
        }
        if (socket >= 0)
            return socket;
        client->timed_out |= errno == ETIMEDOUT;
    }
    return -1;
}

static const char *explain(const struct client *client, char *text, size_t size)
{
    static const char near_remedy[] =
        "; check that PE 0 runs on this machine, as this user and with the same unique ID";
    static const char far_remedy[] =
        "; check that PE 0 runs and that no firewall is in the way, or set FERRY_TCP_INTERFACE";
    char address[ADDRESS_TEXT_BYTES];
    if (!client->error)
        snprintf(text, size, "the host name %s is not known", client->id->hosts[0]);
    else if (client->error == EKEYREJECTED)
        snprintf(text, size,
                 "what answers at %s does not know this job's secret; give every PE "
                 "the same unique ID, with a port of its own",
                 address_text(&client->root, address));
    else
        snprintf(text, size, "%s: %s%s", address_text(&client->root, address),
                 strerror(client->error),
                 socket_remedy(client->error, client->id->n_hosts ? far_remedy : near_remedy));
    return text;
}

static enum status status_of(int error)
{
    if (error == EKEYREJECTED || !error)
        return STATUS_INVALID;
    return is_out_of_descriptors(error) ? STATUS_SYSTEM : STATUS_PEER_LOST;
}

// There is no event for a listener that starts, so a client polls with a backoff.
static void back_off(int pause_ms)
{
    uint64_t end = awake_now() + (uint64_t)pause_ms * MILLISECOND;
    while (awake_now() < end && boot_wait_goes_on())
        poll(NULL, 0, milliseconds_until(boot_wait_next_check(end)));
}

static int connect_to_root(struct client *client, bool root_is_up)
{
    uint64_t deadline = earlier(start_deadline(), hang_deadline());
    uint64_t notice = deadline_after(START_GRACE);
    uint64_t timeout = SECOND;
    for (int pause_ms = 1;; pause_ms += pause_ms < 200 ? pause_ms / 2 + 1 : 0) {
        int socket = try_each_address(client, timeout, deadline);
        if (socket >= 0)
            return socket;
        if (!boot_wait_goes_on()) {
            boot_give_up(client->call, "PE 0 to make this call");
            return -1;
        }
        char text[400];
        bool will_last = client->error == EKEYREJECTED || is_out_of_descriptors(client->error);
        bool final = !client->timed_out && (root_is_up || will_last);
        if (final || awake_now() >= deadline) {
            job_fail(final ? status_of(client->error) : STATUS_TIMEOUT, client->call,
                     "cannot reach PE 0: %s", explain(client, text, sizeof text));
            return -1;
        }
        if (awake_now() >= notice) {
            log_notice(client->call, "still trying to reach PE 0: %s",
                       explain(client, text, sizeof text));
            notice = NO_DEADLINE;
        }
        if (client->timed_out && timeout < 8 * SECOND)
            timeout *= 2;
        back_off(pause_ms);
    }
}

static int connect_to_parent(const struct client *client, const struct tree_member *parent,
                             enum purpose purpose)
{
    struct socket_address address =
        parent->pe == 0 || parent->on_roots_machine ? client->root : parent->address;
    if (parent->on_roots_machine)
        address_set_port(&address, address_port(&parent->address));
    struct auth_request request = {
        .purpose = purpose, .pe = job.pe, .acceptor = parent->pe, .n_pes = job.n_pes};
    int socket = listener_connect(&address, client->id->key, &request, start_deadline());
    int error = errno;
    char text[ADDRESS_TEXT_BYTES];
    if (socket < 0 && error == ECANCELED)
        boot_report_failure(client->call, parent->pe);
    else if (socket < 0)
        job_fail(status_of(error), client->call, "cannot reach PE %d at %s: %s%s", parent->pe,
                 address_text(&address, text), strerror(error),
                 socket_remedy(error, "; it has died, or the network is in the way"));
    return socket;
}

// `socket` leads to PE 0. Returns false if the job has failed.
static bool take_place(const struct client *client, int socket, struct answer *answer)
{
    if (!boot_receive(socket, answer, sizeof *answer)) {
        boot_report_failure(client->call, 0);
        return false;
    }
    check_answer(client->call, answer, job.pe, job.n_pes);
    if (answer->parent.address.length > offsetof(struct socket_address, length))
        refuse_version(client->call, 0);
    int monitored = job_has_failed() ? -1 : connect_to_parent(client, &answer->parent, FOR_MONITOR);
    if (monitored < 0)
        return false;
    monitor_add(answer->parent.pe, monitored);
    socket_send(socket, "", 1);
    return true;
}

static bool join_tree(struct client *client, bool root_is_up, struct answer *answer)
{
    int socket = connect_to_root(client, root_is_up);
    if (socket < 0)
        return false;
    bool has_place = take_place(client, socket, answer);
    close(socket);
    socket = has_place ? connect_to_parent(client, &answer->parent, FOR_TREE) : -1;
    if (socket >= 0)
        tree_add(answer->parent.pe, socket);
    return socket >= 0;
}

void rendezvous_join(const char *call, const struct unique_id *id, bool root_is_up)
{
    struct client client = {.call = call, .id = id, .listener = open_own_listener(call, id)};
    struct answer answer;
    boot_wait_begin();
    if (client.listener && join_tree(&client, root_is_up, &answer))
        accept_all(&(struct server){.call = call,
                                    .listener = client.listener,
                                    .tree_sockets_due = children_of(answer.position),
                                    .monitor_sockets_due = children_of(answer.position)});
    listener_close(client.listener);
}

void rendezvous_withdraw(const struct unique_id *id, int pe)
{
    struct socket_address addresses[UNIQUE_ID_MAX_HOSTS];
    int n_addresses = unique_id_addresses(id, addresses);
    for (int i = 0; i < n_addresses && !listener_withdraw(&addresses[i], id->key, pe); i++)
        continue;
}
