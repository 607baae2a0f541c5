// Most collectives that are started are waited for at once, and waking a thread would cost more
// than they do. So the waiter runs them itself. While collectives keep being started, one idle
// thread looks at each tick for those that nobody has come for, and a start wakes none.
#include "coll/backlog.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/awake.h"
#include "base/failure.h"
#include "base/global_exit.h"
#include "base/log.h"
#include "base/thread.h"
#include "coll/general.h"

#define TICK (500 * MICROSECOND)
#define IDLE_TICKS 100 // after which the threads sleep until they are woken
// How long a collective is left for its waiter.
#define GRACE (50 * MICROSECOND)
// With arrays of this size, a wake-up costs little beside the work.
#define LEAST_URGENT_BYTES ((size_t)1 << 20)
#define INTERRUPT_PERIOD (50 * MILLISECOND)

// A request's handle is its index, below a serial number.
#define INDEX_BITS 20
#define MOST_REQUESTS ((size_t)1 << INDEX_BITS)

// A place in a team's backlog. A blocking call has its own on the stack, and only it runs that.
struct turn {
    struct turn *next;
    struct general run; // of no kind, for a drain
    bool is_background;
    bool has_begun;
    bool is_done;
    enum status status;
    double timeout; // of the thread that made the call

    // For the background.
    uint64_t handle; // 0 while it is free
    size_t index;
    bool is_awaited;
    shmemx_block_t *lists;
    size_t list_capacity;
};

// Guards all below, and the teams' backlogs. Nobody holds it in a collective.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work;    // idle threads wait for this
static pthread_cond_t has_changed; // and callers for this
static uint64_t started;           // so far, in all of the process's jobs

static struct {
    struct turn **all;
    size_t count;
    struct turn *free;
} requests;

// There are as many as there have been teams with background work at once, so none waits for
// another.
static struct {
    pthread_t *all;
    size_t count;
    size_t busy_teams;
    struct team *ready;
    bool one_is_ticking;
    bool should_stop;
} threads;

// Makes room for one more element, in an array whose capacity is the next power of two.
static void *with_room(void *array, size_t count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *larger = must_allocate(max_size(2 * count, 1), size);
    if (count)
        memcpy(larger, array, count * size);
    free(array);
    return larger;
}

__attribute__((constructor)) static void create_conditions(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&has_work, &monotonic);
    pthread_cond_init(&has_changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

static void sleep_on(pthread_cond_t *condition, uint64_t nanoseconds)
{
    struct timespec until = clock_duration(clock_now() + nanoseconds);
    pthread_cond_timedwait(condition, &lock, &until);
}

// --- A team's backlog.

static void set_ready(struct team *team, bool is_ready)
{
    struct backlog *backlog = &team->backlog;
    if (backlog->is_ready == is_ready)
        return;
    backlog->is_ready = is_ready;
    if (is_ready) {
        backlog->due = clock_now() + GRACE;
        backlog->next_ready = threads.ready;
        threads.ready = team;
        return;
    }
    struct team **link = &threads.ready;
    while (*link != team)
        link = &(*link)->backlog.next_ready;
    *link = backlog->next_ready;
}

// Follows each change to a backlog.
static void publish(struct team *team)
{
    const struct backlog *backlog = &team->backlog;
    set_ready(team, !backlog->is_running && backlog->first && backlog->first->is_background);
    // Pairs with the load in team_enter.
    atomic_store_explicit(&team->enters_slowly,
                          settings.check || backlog->first || backlog->is_running,
                          memory_order_release);
    if (backlog->is_ready && !threads.one_is_ticking)
        pthread_cond_signal(&has_work);
}

// Nobody is going to run the team's next collective but a thread.
static void hurry(struct team *team)
{
    if (team->backlog.is_ready && team->backlog.due) {
        team->backlog.due = 0;
        pthread_cond_signal(&has_work);
    }
}

static void append(struct turn *turn, const char *call, struct team *team,
                   const struct collective *what)
{
    struct backlog *backlog = &team->backlog;
    turn->run.call = call;
    turn->run.team = team;
    turn->run.what = *what;
    turn->timeout = wait_limits()->timeout;
    turn->next = NULL;
    turn->has_begun = turn->is_done = false;
    *(backlog->first ? &backlog->last->next : &backlog->first) = turn;
    backlog->last = turn;
    if (turn->is_background && backlog->in_background++ == 0) {
        threads.busy_teams++;
        wait_count_background_work(1);
    }
}

static void retire(struct turn *turn)
{
    struct backlog *backlog = &turn->run.team->backlog;
    backlog->first = turn->next;
    turn->is_done = true;
    if (turn->is_background && --backlog->in_background == 0) {
        threads.busy_teams--;
        wait_count_background_work(-1);
    }
}

// --- Running a turn.

static bool is_shorter(double timeout, double other)
{
    return timeout > 0 && (other <= 0 || timeout < other);
}

// Returns an error only if the waiter has reached a limit of its own. The collective's timeout
// fails the job instead.
static enum status await_members(struct turn *turn, double own_timeout)
{
    bool is_own = is_shorter(own_timeout, turn->timeout);
    wait_limits()->timeout = is_own ? own_timeout : turn->timeout;
    enum status status = general_await_members(&turn->run);
    wait_limits()->timeout = turn->timeout;
    if (status == STATUS_TIMEOUT && !is_own)
        failure_raise(status);
    return job_has_failed() ? STATUS_OK : status;
}

// Returns as await_members does. Otherwise the turn is over, and has its status.
static enum status execute(struct turn *turn, bool may_pause, double own_timeout)
{
    turn->status = unlikely(job_has_failed()) ? failure_status(turn->run.call) : STATUS_OK;
    if (turn->status || !turn->run.what.kind)
        return STATUS_OK;
    if (!turn->has_begun)
        general_begin(&turn->run);
    turn->has_begun = true;
    enum status status = may_pause ? await_members(turn, own_timeout) : STATUS_OK;
    if (!status)
        turn->status = general_finish(&turn->run);
    return status;
}

// Runs the team's first turn, with the lock released meanwhile. A thread that cannot pause it gives
// up on it when either's timeout passes.
static enum status run_first(struct team *team, bool may_pause)
{
    struct turn *turn = team->backlog.first;
    team->backlog.is_running = true;
    publish(team);
    pthread_mutex_unlock(&lock);

    struct wait_limits *limits = wait_limits();
    double own_timeout = limits->timeout;
    if (may_pause || is_shorter(turn->timeout, own_timeout))
        limits->timeout = turn->timeout;
    enum status status = execute(turn, may_pause, own_timeout);
    limits->timeout = own_timeout;

    pthread_mutex_lock(&lock);
    if (!status)
        retire(turn);
    team->backlog.is_running = false;
    publish(team);
    pthread_cond_broadcast(&has_changed);
    return status;
}

// --- The threads.

static struct team *find_due(void)
{
    uint64_t now = clock_now();
    struct team *team = threads.ready;
    while (team && team->backlog.due > now)
        team = team->backlog.next_ready;
    return team;
}

static void serve_team(struct team *team)
{
    // Another thread takes over the ticking, or the next team.
    if (threads.ready != team || team->backlog.next_ready)
        pthread_cond_signal(&has_work);
    while (team->backlog.is_ready)
        run_first(team, false);
}

static void *serve(void *unused)
{
    int idle_ticks = 0;
    pthread_mutex_lock(&lock);
    while (!threads.should_stop) {
        struct team *team = find_due();
        uint64_t started_before = started;
        if (team) {
            serve_team(team);
        } else if (threads.one_is_ticking || (idle_ticks >= IDLE_TICKS && !threads.ready)) {
            pthread_cond_wait(&has_work, &lock);
        } else {
            threads.one_is_ticking = true;
            sleep_on(&has_work, TICK);
            threads.one_is_ticking = false;
        }
        idle_ticks = started == started_before ? idle_ticks + (idle_ticks < IDLE_TICKS) : 0;
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static enum status provide_thread(const char *call, const struct team *team)
{
    if (team->backlog.in_background || threads.busy_teams < threads.count)
        return STATUS_OK;
    threads.all = with_room(threads.all, threads.count, sizeof(*threads.all));
    int error = thread_try_start(&threads.all[threads.count], "ferry-coll", serve, NULL);
    if (error)
        return status_fail(STATUS_NO_MEMORY, call,
                           "cannot start a thread beside those of %zu other teams: %s; wait for "
                           "their collectives first, or raise `ulimit -u`",
                           threads.count, strerror(error));
    threads.count++;
    return STATUS_OK;
}

// --- Waiting for a turn.

// A global exit stops the thread that runs a turn for good, so the sleeper has to look for one.
static void sleep_until_change(uint64_t longest)
{
    sleep_on(&has_changed, min_size(longest, INTERRUPT_PERIOD));
    pthread_mutex_unlock(&lock);
    global_exit_interrupt(NULL);
    pthread_mutex_lock(&lock);
}

// `*deadline` is 0 whenever the team's first turn is a new one. The sleeper has none unless its
// timeout is the shorter, because only the thread that runs that turn sees whether it progresses.
static enum status sleep_within_limits(const char *call, const struct turn *first,
                                       uint64_t *deadline)
{
    const struct wait_limits *limits = wait_limits();
    if (!*deadline && is_shorter(limits->timeout, first->timeout))
        *deadline = awake_now() + clock_span(limits->timeout);
    uint64_t left = *deadline ? awake_next_sleep(*deadline) : INTERRUPT_PERIOD;
    if (!left)
        return status_fail(STATUS_TIMEOUT, call,
                           "a collective of the team has not ended in %g s; see that every member "
                           "makes it, or raise the limit of shmemx_set_timeout",
                           limits->timeout);
    sleep_until_change(left);
    return STATUS_OK;
}

static enum status check_interrupt(const char *call, uint64_t *checked_at)
{
    const struct wait_limits *limits = wait_limits();
    uint64_t now = clock_now();
    if (!*checked_at)
        *checked_at = now;
    if (!limits->is_interrupted || now - *checked_at < INTERRUPT_PERIOD / 2)
        return STATUS_OK;
    *checked_at = now;
    pthread_mutex_unlock(&lock);
    bool is_interrupted = limits->is_interrupted(limits->argument);
    pthread_mutex_lock(&lock);
    return is_interrupted
               ? status_fail(STATUS_INTERRUPTED, call, "the wait for a collective was interrupted")
               : STATUS_OK;
}

// Whether a waiter's own limits could end a collective that it runs.
static bool could_give_up(const struct turn *turn)
{
    const struct wait_limits *limits = wait_limits();
    return limits->is_interrupted || is_shorter(limits->timeout, turn->timeout);
}

// Runs the first of the awaited turn's team if this thread may, and returns whether it did.
static bool try_to_help(const struct turn *awaited, enum status *status)
{
    struct team *team = awaited->run.team;
    const struct turn *first = team->backlog.first;
    if (team->backlog.is_running || !(first == awaited || first->is_background))
        return false;
    bool may_pause = awaited->is_background && could_give_up(first);
    if (may_pause && (first->has_begun || !general_can_pause(team)))
        return false;
    *status = run_first(team, may_pause);
    return true;
}

// Returns an error if the thread gives up first. Once the job has failed every turn ends soon, and
// may use its arrays until then, so the thread stays.
static enum status await_turn(const char *call, const struct turn *turn)
{
    struct team *team = turn->run.team;
    const struct turn *first = NULL;
    uint64_t deadline = 0, checked_at = 0;
    enum status status = STATUS_OK;
    while (!turn->is_done && !status) {
        if (try_to_help(turn, &status))
            continue;
        hurry(team);
        if (first != team->backlog.first)
            deadline = 0;
        first = team->backlog.first;
        assert(first);
        if (job_has_failed())
            sleep_until_change(INTERRUPT_PERIOD);
        else if (!(status = sleep_within_limits(call, first, &deadline)) && !turn->is_done)
            status = check_interrupt(call, &checked_at);
    }
    if (!turn->is_done)
        hurry(team);
    return status;
}

static enum status take_turn(const char *call, struct team *team, const struct collective *what)
{
    struct turn turn;
    turn.is_background = false;
    append(&turn, call, team, what);
    for (enum status status; (status = await_turn(call, &turn));)
        failure_raise(status);
    return turn.status;
}

enum status backlog_run(const char *call, struct team *team, const struct collective *what)
{
    pthread_mutex_lock(&lock);
    enum status status = take_turn(call, team, what);
    pthread_mutex_unlock(&lock);
    return status ? failure_status(call) : STATUS_OK;
}

void backlog_drain(const char *call, struct team *team)
{
    backlog_run(call, team, &(struct collective){0});
}

// --- Requests.

static enum status provide_request(const char *call)
{
    if (requests.free)
        return STATUS_OK;
    if (requests.count == MOST_REQUESTS)
        return status_fail(STATUS_NO_MEMORY, call,
                           "%zu requests have not been ended, which is the limit; wait for some "
                           "with shmemx_collective_wait",
                           MOST_REQUESTS);
    requests.all = with_room(requests.all, requests.count, sizeof(struct turn *));
    requests.free = must_allocate(1, sizeof(struct turn));
    requests.free->index = requests.count;
    requests.all[requests.count++] = requests.free;
    return STATUS_OK;
}

static void copy_lists(struct turn *turn)
{
    struct array *dest = &turn->run.what.dest, *source = &turn->run.what.source;
    size_t size = turn->run.team->size, bytes = size * sizeof(*turn->lists);
    if ((dest->list || source->list) && turn->list_capacity < 2 * size) {
        free(turn->lists);
        turn->list_capacity = 2 * size;
        turn->lists = must_allocate(turn->list_capacity, sizeof(*turn->lists));
    }
    if (dest->list)
        dest->list = memcpy(turn->lists, dest->list, bytes);
    if (source->list)
        source->list = memcpy(turn->lists + size, source->list, bytes);
}

static size_t bytes_of(const struct array *array)
{
    size_t bytes = array->blocks * array->length;
    for (int i = 0; array->list && i < array->blocks; i++)
        bytes += array_block(array, i).length;
    return bytes;
}

static uint64_t start(const char *call, struct team *team, const struct collective *what)
{
    struct turn *turn = requests.free;
    requests.free = turn->next;
    turn->is_background = true;
    turn->handle = ++started << INDEX_BITS | turn->index;
    append(turn, call, team, what);
    copy_lists(turn);
    publish(team);
    if (max_size(bytes_of(&what->dest), bytes_of(&what->source)) >= LEAST_URGENT_BYTES)
        hurry(team);
    return turn->handle;
}

enum status backlog_start(const char *call, struct team *team, const struct collective *what,
                          uint64_t *request)
{
    pthread_mutex_lock(&lock);
    enum status status = provide_request(call);
    if (!status)
        status = provide_thread(call, team);
    if (!status)
        *request = start(call, team, what);
    pthread_mutex_unlock(&lock);
    return status;
}

static enum status find_request(const char *call, uint64_t handle, struct turn **turn)
{
    size_t index = handle & (MOST_REQUESTS - 1);
    if (index >= requests.count || requests.all[index]->handle != handle)
        return status_fail(STATUS_INVALID, call,
                           "%#" PRIx64 " is no request of shmemx_collective_nb, or has been "
                           "ended already; wait for each request once",
                           handle);
    *turn = requests.all[index];
    if ((*turn)->is_awaited)
        return status_fail(STATUS_INVALID, call,
                           "another thread is waiting for this request; only one may at a time");
    return STATUS_OK;
}

static enum status end_request(const char *call, struct turn *turn, uint64_t *request)
{
    *request = SHMEMX_COLLECTIVE_REQUEST_NULL;
    turn->handle = 0;
    turn->next = requests.free;
    requests.free = turn;
    return turn->status ? failure_status(call) : STATUS_OK;
}

static enum status complete(const char *call, uint64_t *request, bool waits)
{
    struct turn *turn;
    enum status status = find_request(call, *request, &turn);
    if (status)
        return status;
    if (waits) {
        turn->is_awaited = true;
        status = await_turn(call, turn);
        turn->is_awaited = false;
    } else if (!turn->is_done) {
        hurry(turn->run.team);
    }
    return status || !turn->is_done ? status : end_request(call, turn, request);
}

enum status backlog_wait(const char *call, uint64_t *request)
{
    pthread_mutex_lock(&lock);
    enum status status = complete(call, request, true);
    pthread_mutex_unlock(&lock);
    return status;
}

enum status backlog_test(const char *call, uint64_t *request)
{
    pthread_mutex_lock(&lock);
    enum status status = complete(call, request, false);
    pthread_mutex_unlock(&lock);
    return status;
}

// Other threads' waits have to be over too, before their requests are freed.
static void await_all_requests(const char *call)
{
    for (size_t i = 0; i < requests.count; i++) {
        struct turn *turn = requests.all[i];
        if (turn->handle && !turn->is_done)
            take_turn(call, turn->run.team, &(struct collective){0});
        while (turn->is_awaited)
            sleep_until_change(TICK);
    }
}

static void stop_threads(void)
{
    threads.should_stop = true;
    pthread_cond_broadcast(&has_work);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < threads.count; i++)
        pthread_join(threads.all[i], NULL);
    pthread_mutex_lock(&lock);
    free(threads.all);
    memset(&threads, 0, sizeof(threads));
}

void backlog_stop(const char *call)
{
    pthread_mutex_lock(&lock);
    await_all_requests(call);
    for (size_t i = 0; i < requests.count; i++) {
        free(requests.all[i]->lists);
        free(requests.all[i]);
    }
    free(requests.all);
    memset(&requests, 0, sizeof(requests));
    stop_threads();
    pthread_mutex_unlock(&lock);
}
