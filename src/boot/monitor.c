#include "boot/monitor.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/awake.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/settings.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/layout.h"
#include "boot/tree.h"
#include "socket/socket.h"

#define ACK_TIMEOUT (2 * SECOND)
#define SPREAD_TIME SECOND // for an ending to cross the tree
#define FULL_SOCKET_WAIT_MS 200

enum notice_kind {
    STOPPING, // the sender is in monitor_stop, and may then exit
    ENDING,   // the job ends at once
    MESSAGE,  // from monitor_send or monitor_broadcast
    EXITING,  // the job ends by a global exit, in which exit handlers run
    EXITED,   // they have run on the sender's side of the tree
    FAILED,   // the job has failed, and the sender's errors return, so it lives on
    ALL_KNOW  // it has failed on every PE of the sender's side of the tree
};

// All that travels on a monitor socket.
struct notice {
    uint32_t kind;
    int32_t pe; // where the ending began
    int32_t status;
    uint64_t error_file; // identifies the file of that PE's standard error
    union {
        char cause[MONITOR_MESSAGE_BYTES];
        char message[MONITOR_MESSAGE_BYTES];
    };
};

struct neighbour {
    int pe;
    int socket;
    bool knows_of_end; // has announced the ending or a failure, or closed
    bool side_knows;   // has sent ALL_KNOW
    bool was_assured;  // has been sent that
    bool full;         // the last message to it was dropped
};

// Guards the variables of this group, and the sockets. monitor_end_job never unlocks it. Once
// `exiting` is set, the sockets belong to the global exit, which uses them without the lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct neighbour neighbours[TREE_MAX_NEIGHBOURS];
static int n_neighbours;
static struct notice first_ending;     // the first ENDING or EXITING that came
static struct neighbour *first_sender; // of that, or NULL
static bool may_send;
static bool told_of_failure; // FAILED has been sent
static atomic_bool exiting;

static void (*_Atomic on_message)(int neighbour, const void *message);
static atomic_bool running;
static bool announces;
static struct key machine; // looked up early, as stdio may be locked when the job ends
static pthread_t thread;
static int events = -1;
static int wakeup = -1; // an eventfd among them

// Never returns once a global exit has begun, which ends the process soon.
static void lock_or_stop(void)
{
    pthread_mutex_lock(&lock);
    if (!exiting)
        return;
    pthread_mutex_unlock(&lock);
    for (;;)
        pause();
}

static uint64_t error_file(void)
{
    struct stat file = {0};
    fstat(STDERR_FILENO, &file);
    uint64_t identity[] = {file.st_dev, file.st_ino};
    return key_hash(machine, identity, sizeof identity);
}

static _Noreturn void end_as_told(const struct notice *notice)
{
    if (notice->kind == EXITING)
        global_exit(notice->status);
    if (announces && notice->cause[0] && notice->error_file != error_file())
        fatal_with_status(notice->status, "PE %d ended the job: %s", notice->pe, notice->cause);
    end_job(notice->status);
}

static enum status fail_for_loss(int pe, int error)
{
    char text[CUT_TEXT_BYTES];
    for (int i = 0; i < n_neighbours && socket_is_cut(error); i++)
        if (neighbours[i].pe == pe)
            return job_fail(STATUS_PEER_LOST, NULL, "%s",
                            socket_explain_cut(neighbours[i].socket, pe, text));
    if (error == ECONNRESET || error == EPIPE)
        return job_fail(STATUS_PEER_LOST, NULL,
                        "PE %d has died: it crashed, was killed or left without finalizing", pe);
    return job_fail(STATUS_PEER_LOST, NULL,
                    "the connection to PE %d is lost: %s; check its machine and the network", pe,
                    strerror(error));
}

// Tells each neighbour ALL_KNOW once all the others have said so. The caller holds the lock.
static void pass_on_assurances(void)
{
    if (!told_of_failure || !job_has_failed() || exiting)
        return;
    int missing = 0;
    for (int i = 0; i < n_neighbours; i++)
        missing += !neighbours[i].side_knows;
    for (struct neighbour *each = neighbours; each < neighbours + n_neighbours; each++) {
        if (each->was_assured || missing > !each->side_knows)
            continue;
        each->was_assured = true;
        socket_send(each->socket, &(struct notice){.kind = ALL_KNOW}, sizeof(struct notice));
    }
    if (!missing)
        failure_note_peers_know();
}

// Only the first failure is told. It also goes back to the neighbour that it came from, which may
// be waiting in monitor_end_job. Nothing may follow STOPPING, as the next job would read it.
static void tell_of_failure(int pe, const char *cause)
{
    struct notice notice = {.kind = FAILED, .pe = pe};
    snprintf(notice.cause, sizeof notice.cause, "%.*s", (int)sizeof notice.cause - 1, cause);
    pthread_mutex_lock(&lock);
    for (int i = 0; may_send && !told_of_failure && i < n_neighbours; i++)
        socket_send(neighbours[i].socket, &notice, sizeof notice);
    told_of_failure |= may_send;
    pass_on_assurances();
    pthread_mutex_unlock(&lock);
}

static void on_failure(void)
{
    tell_of_failure(job.pe, failure_message());
    eventfd_write(wakeup, 1);
}

static struct failure_listener listener = {.on_failure = on_failure};

static void fail_as_told(const struct notice *notice)
{
    const char *cause = notice->cause[0] ? notice->cause : "it has ended the job";
    if (failure_returns())
        tell_of_failure(notice->pe, cause);
    job_fail(STATUS_PEER_LOST, NULL, "PE %d reports: %s", notice->pe, cause);
}

static bool receive_skipping_messages(const struct neighbour *neighbour, struct notice *notice,
                                      uint64_t deadline)
{
    while (socket_receive(neighbour->socket, notice, sizeof *notice, deadline))
        if (notice->kind != MESSAGE)
            return true;
    return false;
}

// Takes a neighbour's next notice, and notes what it says about the neighbour. Returns 0, or the
// errno with which the socket has failed.
static int receive(struct neighbour *neighbour, struct notice *notice)
{
    lock_or_stop();
    int error = socket_receive(neighbour->socket, notice, sizeof *notice, NO_DEADLINE) ? 0 : errno;
    uint32_t kind = error ? STOPPING : notice->kind;
    if (kind != MESSAGE)
        notice->cause[sizeof notice->cause - 1] = '\0';
    neighbour->knows_of_end |= error || kind == ENDING || kind == EXITING || kind == FAILED;
    neighbour->side_knows |= kind == ALL_KNOW;
    if (kind == EXITING || (kind == ENDING && !failure_returns())) {
        first_ending = *notice;
        first_sender = neighbour;
    }
    pass_on_assurances();
    pthread_mutex_unlock(&lock);
    return error;
}

// Acts on a neighbour's next notice, and does not return if that ends the process. Returns whether
// more may come from the neighbour.
static bool read_notice(struct neighbour *neighbour)
{
    struct notice notice;
    int error = receive(neighbour, &notice);
    if (first_sender)
        end_as_told(&first_ending);
    if (error) {
        fail_for_loss(neighbour->pe, error);
        return false;
    }
    if (notice.kind == ENDING || notice.kind == FAILED)
        fail_as_told(&notice);
    if (notice.kind == MESSAGE && on_message)
        on_message((int)(neighbour - neighbours), notice.message);
    return notice.kind != STOPPING;
}

static bool is_neighbour(int pe)
{
    for (int i = 0; i < n_neighbours; i++)
        if (neighbours[i].pe == pe)
            return true;
    return false;
}

enum status monitor_fail_for_loss(int pe)
{
    int error = errno;
    // A PE that left on purpose has said why.
    if (is_neighbour(pe))
        boot_await_first_cause();
    return fail_for_loss(pe, error);
}

void boot_await_first_cause(void)
{
    uint64_t deadline = awake_now() + SPREAD_TIME;
    for (uint64_t nap; running && !job_has_failed() && (nap = awake_next_sleep(deadline));)
        failure_sleep(nap);
}

static void arm(struct neighbour *neighbour, int how)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = neighbour};
    if (epoll_ctl(events, how, neighbour->socket, &event) < 0)
        job_fail(STATUS_SYSTEM, NULL,
                 "cannot watch the connection to PE %d: %s; raise fs.epoll.max_user_watches",
                 neighbour->pe, strerror(errno));
}

// A PE with no neighbour yet may be blocked in resolving PE 0's name, which has to count towards
// its timeout. So meanwhile this thread wakes to keep the clock of awake.h advancing.
static int poll_timeout(void)
{
    pthread_mutex_lock(&lock);
    bool has_neighbours = n_neighbours > 0;
    pthread_mutex_unlock(&lock);
    return milliseconds_until(has_neighbours ? NO_DEADLINE : deadline_after(AWAKE_TICK));
}

// After a failure the thread stays until monitor_stop, as a global exit may still come.
static bool is_done(int stopped)
{
    lock_or_stop();
    bool done = !may_send && (stopped == n_neighbours || job_has_failed());
    pthread_mutex_unlock(&lock);
    return done;
}

static void *run_monitor(void *unused)
{
    for (int stopped = 0; !is_done(stopped);) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, poll_timeout()) != 1)
            continue;
        struct neighbour *neighbour = event.data.ptr;
        if (!neighbour)
            eventfd_read(wakeup, &(eventfd_t){0});
        else if (read_notice(neighbour))
            arm(neighbour, EPOLL_CTL_MOD);
        else
            stopped++;
    }
    return unused;
}

static void close_events(void)
{
    if (events >= 0)
        close(events);
    if (wakeup >= 0)
        close(wakeup);
    events = wakeup = -1;
}

static enum status open_events(void)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    wakeup = events < 0 ? -1 : eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (wakeup >= 0 &&
        epoll_ctl(events, EPOLL_CTL_ADD, wakeup, &(struct epoll_event){.events = EPOLLIN}) == 0)
        return STATUS_OK;
    int error = errno;
    close_events();
    return job_fail(STATUS_SYSTEM, NULL, "cannot watch the other PEs: %s%s", strerror(error),
                    socket_remedy(error, "; raise fs.epoll.max_user_watches"));
}

enum status monitor_start(bool announce)
{
    assert(!running);
    enum status status = open_events();
    if (status)
        return status;
    announces = announce;
    machine = layout_machine();
    running = may_send = true;
    told_of_failure = false;
    for (int i = 0; i < n_neighbours; i++)
        arm(&neighbours[i], EPOLL_CTL_ADD);
    failure_listen(&listener);
    thread = thread_start("ferry-monitor", run_monitor, NULL);
    return failure_status(NULL);
}

void monitor_add(int pe, int socket)
{
    lock_or_stop();
    assert(n_neighbours < TREE_MAX_NEIGHBOURS);
    struct neighbour *neighbour = &neighbours[n_neighbours++];
    *neighbour = (struct neighbour){.pe = pe, .socket = socket};
    pthread_mutex_unlock(&lock);
    arm(neighbour, EPOLL_CTL_ADD);
}

void monitor_on_message(void (*handler)(int neighbour, const void *message))
{
    on_message = handler;
}

// A socket that polls as writable has room for many notices, so messages never fill it enough to
// block the notice that ends the job.
static void send_message(struct neighbour *neighbour, const void *message, size_t size)
{
    assert(size <= MONITOR_MESSAGE_BYTES);
    assert(neighbour >= neighbours && neighbour < neighbours + n_neighbours);
    struct notice notice = {.kind = MESSAGE};
    memcpy(notice.message, message, size);
    struct pollfd room = {.fd = neighbour->socket, .events = POLLOUT};
    neighbour->full = poll(&room, 1, neighbour->full ? 0 : FULL_SOCKET_WAIT_MS) != 1;
    if (!neighbour->full)
        socket_send(neighbour->socket, &notice, sizeof notice);
}

void monitor_send(int neighbour, const void *message, size_t size)
{
    pthread_mutex_lock(&lock);
    if (may_send)
        send_message(&neighbours[neighbour], message, size);
    pthread_mutex_unlock(&lock);
}

void monitor_broadcast(int except, const void *message, size_t size)
{
    pthread_mutex_lock(&lock);
    for (int neighbour = 0; may_send && neighbour < n_neighbours; neighbour++)
        if (neighbour != except)
            send_message(&neighbours[neighbour], message, size);
    pthread_mutex_unlock(&lock);
}

void monitor_stop(void)
{
    if (!running)
        return;
    if (job_has_failed()) // another thread may be about to tell of it
        failure_listen(&listener);
    struct notice notice = {.kind = STOPPING};
    lock_or_stop();
    may_send = false;
    for (int i = 0; i < n_neighbours && !told_of_failure; i++)
        socket_send(neighbours[i].socket, &notice, sizeof notice);
    pthread_mutex_unlock(&lock);
    eventfd_write(wakeup, 1);
    thread_join(thread);
    failure_unlisten(&listener);
    running = false;
    close_events();
}

void monitor_close(void)
{
    while (n_neighbours)
        close(neighbours[--n_neighbours].socket);
}

void monitor_announce_exit(int status)
{
    pthread_mutex_lock(&lock);
    exiting = true;
    may_send = false;
    struct notice notice = {.kind = EXITING, .pe = job.pe, .status = status};
    // If a neighbour has already reported an ending, that is passed on instead, which also
    // acknowledges it.
    for (int i = 0; i < n_neighbours; i++)
        socket_send(neighbours[i].socket, first_sender ? &first_ending : &notice, sizeof notice);
    pthread_mutex_unlock(&lock);
}

// A neighbour that has gone counts as done. The deadline is for one that is suspended. It does not
// apply to one that knows of the exit, which limits its own handlers and may wait any time for the
// reader of its output. Returns false if the deadline passed.
static bool await_exited(const struct neighbour *neighbour, uint64_t deadline)
{
    struct notice notice = {0};
    bool knows = neighbour->knows_of_end;
    while (notice.kind != EXITED) {
        if (!socket_receive(neighbour->socket, &notice, sizeof notice,
                            knows ? NO_DEADLINE : deadline))
            return errno != ETIMEDOUT;
        knows |= notice.kind == EXITING;
    }
    return true;
}

// A barrier, up the tree and down again. The parent is the first neighbour. Returns false if it
// gave up on one. After a failure, no PE waits for another.
static bool finish_exit(void)
{
    if (job_has_failed())
        return true;
    uint64_t limit = clock_span(settings.exit_timeout);
    uint64_t deadline = limit ? awake_now() + limit + ACK_TIMEOUT : NO_DEADLINE;
    struct notice notice = {.kind = EXITED};
    bool all_came = true;
    for (int i = job.pe != 0; i < n_neighbours; i++)
        all_came &= await_exited(&neighbours[i], deadline);
    if (job.pe != 0 && n_neighbours && socket_send(neighbours[0].socket, &notice, sizeof notice))
        all_came &= await_exited(&neighbours[0], deadline);
    for (int i = job.pe != 0; i < n_neighbours; i++)
        socket_send(neighbours[i].socket, &notice, sizeof notice);
    return all_came;
}

void monitor_exit_together(void)
{
    if (exiting && running)
        finish_exit();
}

// The notice spreads along the tree, and each PE sends it back as an acknowledgement once all
// beyond it have. The PE that began then exits, and the closing of its sockets releases the others.
bool monitor_end_job(int status, const char *cause)
{
    if (exiting)
        return running && finish_exit();
    pthread_mutex_lock(&lock);
    struct notice notice = {
        .kind = ENDING, .pe = job.pe, .status = status, .error_file = error_file()};
    snprintf(notice.cause, sizeof notice.cause, "%s", cause);
    if (first_sender)
        notice = first_ending;
    for (int i = 0; i < n_neighbours; i++)
        if (&neighbours[i] != first_sender)
            socket_send(neighbours[i].socket, &notice, sizeof notice);

    if (told_of_failure)
        return true;
    uint64_t deadline = running ? awake_now() + ACK_TIMEOUT : 0;
    struct notice ack;
    for (int i = 0; i < n_neighbours; i++)
        if (!neighbours[i].knows_of_end)
            receive_skipping_messages(&neighbours[i], &ack, deadline);
    if (first_sender && socket_send(first_sender->socket, &notice, sizeof notice))
        receive_skipping_messages(first_sender, &ack, deadline);
    return deadline != 0;
}
