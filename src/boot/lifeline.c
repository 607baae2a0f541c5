#include "boot/lifeline.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/stream.h"
#include "boot/tree.h"

#define FAREWELL_TIME (2 * SECOND)

enum news {
    RESTING,
    ENDING
};

struct notice {
    uint32_t news;
    int32_t pe; // where the ending began
    int32_t status;
    char cause[500];
};

struct line {
    int pe;
    int stream;
    bool spoke; // has announced the ending, or closed
};

// Guards the lines and reads from them. The thread that ends the job keeps it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line lines[TREE_MAX_LINKS];
static int n_lines;
static struct notice first_heard;
static struct line *first_to_speak;

static atomic_bool watching;
static bool announces;
static pthread_t watcher;
static int events = -1;

static _Noreturn void follow(const struct notice *notice)
{
    if (announces && notice->cause[0])
        fatal_with_status(notice->status, "PE %d ended the job: %s", notice->pe, notice->cause);
    end_job(notice->status);
}

static _Noreturn void mourn(int pe, int error)
{
    char text[CUT_TEXT_BYTES];
    for (int i = 0; i < n_lines && stream_is_cut(error); i++)
        if (lines[i].pe == pe)
            fatal(NULL, "%s", stream_explain_cut(lines[i].stream, pe, text));
    if (error == ECONNRESET || error == EPIPE)
        fatal(NULL, "PE %d has died: it crashed, was killed or left without finalizing", pe);
    fatal(NULL, "the connection to PE %d is lost: %s; check its machine and the network", pe,
          strerror(error));
}

// Reads a line's notice. Returns if it only says that the PE rests, or if none comes in time.
static void listen_to(struct line *line, uint64_t deadline)
{
    struct notice notice;
    pthread_mutex_lock(&lock);
    bool received = stream_receive(line->stream, &notice, sizeof notice, deadline);
    int error = errno;
    bool ending = received && notice.news == ENDING;
    bool lost = !received && (error != ETIMEDOUT || deadline == NO_DEADLINE);
    notice.cause[sizeof notice.cause - 1] = '\0';
    line->spoke |= ending || lost;
    if (ending && !first_to_speak) {
        first_heard = notice;
        first_to_speak = line;
    }
    bool heard = first_to_speak;
    pthread_mutex_unlock(&lock);
    if (heard)
        follow(&first_heard);
    if (lost)
        mourn(line->pe, error);
}

void lifeline_report_loss(int pe)
{
    int error = errno;
    // A PE that left on purpose has said why.
    for (int i = 0; i < n_lines; i++)
        if (lines[i].pe == pe)
            listen_to(&lines[i], 0);
    mourn(pe, error);
}

static void *watch(void *unused)
{
    for (int resting = 0, wanted = 1; resting < wanted;) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, -1) != 1)
            continue;
        listen_to(event.data.ptr, NO_DEADLINE);
        resting++;
        pthread_mutex_lock(&lock);
        wanted = n_lines;
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

static void arm(struct line *line)
{
    struct epoll_event event = {.events = EPOLLIN | EPOLLONESHOT, .data.ptr = line};
    if (epoll_ctl(events, EPOLL_CTL_ADD, line->stream, &event) < 0)
        fatal(NULL, "cannot watch the connection to PE %d: %s", line->pe, strerror(errno));
}

void lifeline_watch(bool announce)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    if (events < 0)
        fatal(NULL, "cannot watch the other PEs: %s; raise `ulimit -n`", strerror(errno));
    announces = announce;
    watching = true;
    for (int i = 0; i < n_lines; i++)
        arm(&lines[i]);
    watcher = thread_start("ferry-lifeline", watch, NULL);
}

void lifeline_add(int pe, int stream)
{
    pthread_mutex_lock(&lock);
    struct line *line = &lines[n_lines++];
    *line = (struct line){pe, stream, false};
    pthread_mutex_unlock(&lock);
    arm(line);
}

void lifeline_rest(void)
{
    struct notice notice = {.news = RESTING};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < n_lines; i++)
        stream_send(lines[i].stream, &notice, sizeof notice);
    pthread_mutex_unlock(&lock);
    pthread_join(watcher, NULL);
    watching = false;
    close(events);
}

void lifeline_close(void)
{
    while (n_lines)
        close(lines[--n_lines].stream);
}

// The notice spreads along the tree and is echoed back, each PE answering once all beyond it have.
// The PE that began then exits, and the closing of its lines lets the others go.
bool lifeline_end_job(int status, const char *cause)
{
    pthread_mutex_lock(&lock);
    struct notice notice = {.news = ENDING, .pe = job.pe, .status = status};
    snprintf(notice.cause, sizeof notice.cause, "%s", cause);
    if (first_to_speak)
        notice = first_heard;
    for (struct line *line = lines; line < lines + n_lines; line++)
        if (line != first_to_speak)
            stream_send(line->stream, &notice, sizeof notice);

    uint64_t deadline = watching ? clock_now() + FAREWELL_TIME : 0;
    struct notice echo;
    for (struct line *line = lines; line < lines + n_lines; line++)
        if (!line->spoke)
            stream_receive(line->stream, &echo, sizeof echo, deadline);
    if (first_to_speak && stream_send(first_to_speak->stream, &notice, sizeof notice))
        stream_receive(first_to_speak->stream, &echo, sizeof echo, deadline);
    return deadline != 0;
}
