// Checks that a member which times out in a collective never lets another succeed with wrong data.
// News of the failure would normally stop the others within microseconds, so it is held back here.
// Each trial is a job of its own.
#include <fcntl.h>
#include <shmemx.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.h"
#include "support/check.h"

#define MOST_PES 16
// In seconds. They decide only who succeeds, and any outcome but a wrong result passes.
#define QUITTERS_TIMEOUT 0.002
#define OTHERS_TIMEOUT 0.02

enum kind {
    SYNC,
    BROADCAST,
    SCATTER,
    GATHER,
    REDUCE_ROOT,
    SCAN,
    // From here on, every member needs every other.
    COLLECT,
    FCOLLECT,
    ALLTOALL,
    UNEVEN,
    REDUCE,
    REDUCE_SCATTER,
    ACTIVE_SET,
    KINDS
};

// As kinds of shmemx_collective, or 0.
static const int general_kinds[KINDS] = {[SYNC] = SHMEMX_BARRIER,
                                         [BROADCAST] = SHMEMX_BROADCAST,
                                         [SCATTER] = SHMEMX_SCATTER,
                                         [GATHER] = SHMEMX_GATHER,
                                         [REDUCE_ROOT] = SHMEMX_REDUCE,
                                         [FCOLLECT] = SHMEMX_ALLGATHER,
                                         [ALLTOALL] = SHMEMX_ALLTOALL,
                                         [REDUCE] = SHMEMX_ALLREDUCE,
                                         [REDUCE_SCATTER] = SHMEMX_REDUCE_SCATTER};

static struct trial {
    bool is_general; // through shmemx_collective
    bool is_private; // the arrays are not symmetric
    enum kind kind;
    size_t count; // of a block
    int quitter;  // and the root that gives
    int late;
    bool late_enters_first; // and then stops in its first wait, until the quitter has left
    long *dest, *source, *sync;
} trial;

// Counts that only grow, in memory that all PEs share apart from the library.
static struct board {
    _Atomic int late_has_stopped, quitter_has_left, arrivals;
} * board;

static int me, n_pes, trials;

static void share_board(void)
{
    static int place[2];
    if (me == 0) {
        place[0] = getpid();
        place[1] = memfd_create("board", 0);
        CHECK(ftruncate(place[1], sizeof(*board)) == 0);
    }
    shmem_int_broadcast(SHMEM_TEAM_WORLD, place, place, 2, 0);
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd/%d", place[0], place[1]);
    int file = open(path, O_RDWR);
    board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(board != MAP_FAILED);
    close(file);
}

static void await(const _Atomic int *count, int value)
{
    while (*count < value)
        usleep(200);
}

static long element(int pe, size_t index)
{
    return (long)index * 1000 + pe + 1;
}

static long sum_over(int members, size_t index)
{
    long sum = 0;
    for (int pe = 0; pe < members; pe++)
        sum += element(pe, index);
    return sum;
}

static int run_uneven(void)
{
    size_t offsets[MOST_PES], sizes[MOST_PES];
    for (int pe = 0; pe < n_pes; pe++) {
        sizes[pe] = trial.count * sizeof(long);
        offsets[pe] = pe * sizes[pe];
    }
    return shmemx_alltoallmem_uneven(SHMEM_TEAM_WORLD, trial.dest, offsets, sizes, trial.source,
                                     offsets, sizes);
}

static int run_general(void)
{
    bool root_takes = trial.kind == GATHER || trial.kind == REDUCE_ROOT;
    shmemx_collective_t what = {sizeof(what),
                                general_kinds[trial.kind],
                                SHMEMX_INT64,
                                SHMEMX_SUM,
                                .root = root_takes ? 1 : trial.quitter,
                                .dest = trial.dest,
                                .source = trial.source,
                                .count = trial.count};
    return shmemx_collective(SHMEM_TEAM_WORLD, &what);
}

static int run_typed(void)
{
    long *dest = trial.dest, *source = trial.source;
    size_t count = trial.count, bytes = count * sizeof(long);
    switch (trial.kind) {
    case SYNC:
        return shmem_team_sync(SHMEM_TEAM_WORLD);
    case BROADCAST:
        return shmem_long_broadcast(SHMEM_TEAM_WORLD, dest, source, count, trial.quitter);
    case SCATTER:
        return shmemx_scattermem(SHMEM_TEAM_WORLD, dest, source, bytes, trial.quitter);
    case GATHER:
        return shmemx_gathermem(SHMEM_TEAM_WORLD, dest, source, bytes, 1);
    case REDUCE_ROOT:
        return shmemx_long_sum_reduce_root(SHMEM_TEAM_WORLD, dest, source, count, 1);
    case SCAN:
        return shmem_long_sum_inscan(SHMEM_TEAM_WORLD, dest, source, count);
    case COLLECT:
        return shmem_long_collect(SHMEM_TEAM_WORLD, dest, source, count);
    case FCOLLECT:
        return shmem_long_fcollect(SHMEM_TEAM_WORLD, dest, source, count);
    case ALLTOALL:
        return shmem_long_alltoall(SHMEM_TEAM_WORLD, dest, source, count);
    case UNEVEN:
        return run_uneven();
    case REDUCE:
        return shmem_long_sum_reduce(SHMEM_TEAM_WORLD, dest, source, count);
    case REDUCE_SCATTER:
        return shmemx_long_sum_reducescatter(SHMEM_TEAM_WORLD, dest, source, count);
    default:
        shmem_long_sum_to_all(dest, source, (int)count, 0, 0, n_pes, NULL, trial.sync);
        return shmemx_error();
    }
}

// What a success has to leave in that element of that block of `dest`, or 0 if it is not written.
static long expected(int block, size_t index)
{
    size_t in_own_block = me * trial.count + index;
    switch (trial.kind) {
    case SYNC:
        return 0;
    case BROADCAST:
        return block ? 0 : element(trial.quitter, index);
    case SCATTER:
        return block ? 0 : element(trial.quitter, in_own_block);
    case GATHER:
        return me == 1 ? element(block, index) : 0;
    case REDUCE_ROOT:
        return block || me != 1 ? 0 : sum_over(n_pes, index);
    case SCAN:
        return block ? 0 : sum_over(me + 1, index);
    case COLLECT:
    case FCOLLECT:
        return element(block, index);
    case ALLTOALL:
    case UNEVEN:
        return element(block, in_own_block);
    case REDUCE_SCATTER:
        return block ? 0 : sum_over(n_pes, in_own_block);
    default:
        return block ? 0 : sum_over(n_pes, index);
    }
}

static void check_result(void)
{
    for (size_t i = 0; i < n_pes * trial.count; i++) {
        long want = expected((int)(i / trial.count), i % trial.count);
        if (want && trial.dest[i] != want)
            fprintf(stderr, "PE %d: kind %d, count %zu, quitter %d, late enters first %d\n", me,
                    trial.kind, trial.count, trial.quitter, trial.late_enters_first);
        CHECK(!want || trial.dest[i] == want);
    }
}

static int let_quitter_go_first(void *unused)
{
    (void)unused;
    board->late_has_stopped = trials;
    await(&board->quitter_has_left, trials);
    shmemx_set_interrupt(NULL, NULL);
    shmemx_set_timeout(OTHERS_TIMEOUT);
    return 0;
}

static int take_part(void)
{
    if (me != trial.late) {
        await(&board->late_has_stopped, trials);
        shmemx_set_timeout(me == trial.quitter ? QUITTERS_TIMEOUT : OTHERS_TIMEOUT);
    } else if (trial.late_enters_first) {
        shmemx_set_interrupt(let_quitter_go_first, NULL);
    } else {
        let_quitter_go_first(NULL);
    }
    int status = trial.is_general ? run_general() : run_typed();
    if (me == trial.late)
        board->late_has_stopped = trials;
    shmemx_set_interrupt(NULL, NULL);
    shmemx_set_timeout(0);
    return status;
}

static void check_outcome(int status)
{
    CHECK(!status || status == SHMEMX_ERROR_TIMEOUT || status == SHMEMX_ERROR_PEER_LOST);
    CHECK(!status || shmemx_job_status() == status);
    if (me == trial.quitter && !trial.late_enters_first &&
        (trial.kind == SYNC || trial.kind >= COLLECT))
        CHECK(status);
    if (!status)
        check_result();
}

static void do_nothing(void) {}

// The newest listener is the first of the list, so it can cut the others off.
static struct failure_listener muffler = {.on_failure = do_nothing};

static void begin_job(void)
{
    shmem_init();
    void *(*allocate)(size_t, size_t) = trial.is_private ? calloc : shmem_calloc;
    trial.dest = allocate(n_pes * trial.count, sizeof(long));
    trial.sync = shmem_calloc(SHMEM_SYNC_SIZE, sizeof(long));
    trial.source = allocate(n_pes * trial.count, sizeof(long));
    for (size_t i = 0; i < n_pes * trial.count; i++)
        trial.source[i] = element(me, i);
    shmem_barrier_all();
    CHECK_EQUAL(shmemx_error(), SHMEMX_SUCCESS);
    failure_listen(&muffler);
}

static void end_job(struct failure_listener *muffled)
{
    bool was_muffled = job_has_failed();
    muffler.next = muffled;
    failure_unlisten(&muffler);
    for (; was_muffled && muffled; muffled = muffled->next)
        muffled->on_failure();
    shmemx_job_abort("the trial is over");
    shmem_finalize();
    shmemx_error();
    if (trial.is_private) {
        free(trial.dest);
        free(trial.source);
    }
}

static void run_trial(void)
{
    trials++;
    begin_job();
    struct failure_listener *muffled = muffler.next;
    muffler.next = NULL;
    board->arrivals++;
    await(&board->arrivals, (2 * trials - 1) * n_pes);
    check_outcome(take_part());
    // The arrays are the program's again.
    memset(trial.source, 0x55, n_pes * trial.count * sizeof(long));
    memset(trial.dest, 0x55, n_pes * trial.count * sizeof(long));
    if (me == trial.quitter)
        board->quitter_has_left = trials;
    board->arrivals++;
    await(&board->arrivals, 2 * trials * n_pes);
    end_job(muffled);
}

// giving_up typed|general|private QUITTER LATE COUNT...
int main(int argc, char **argv)
{
    shmem_init();
    me = shmem_my_pe();
    n_pes = shmem_n_pes();
    CHECK(argc > 4 && n_pes <= MOST_PES);
    share_board();
    shmem_finalize();
    shmemx_errors_return(1);
    trial.is_general = strcmp(argv[1], "typed") != 0;
    trial.is_private = strcmp(argv[1], "private") == 0;
    trial.quitter = (int)strtol(argv[2], NULL, 10);
    trial.late = (int)strtol(argv[3], NULL, 10);
    for (int i = 4; i < argc; i++) {
        trial.count = strtoul(argv[i], NULL, 10);
        for (int variant = 0; variant < 2 * KINDS; variant++) {
            trial.kind = variant / 2;
            trial.late_enters_first = variant % 2;
            if (!trial.is_general || general_kinds[trial.kind])
                run_trial();
        }
    }
    return 0;
}
