#include "harness.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace
{

enum Job {
    BEFORE,
    FAILING,
    AFTER,
    JOBS
};

// What the PEs and their parent share.
struct Board {
    shmemx_unique_id_t ids[JOBS];
    std::atomic<int> ids_made, fate;
    std::atomic<int> ready, is_absent, queued, failed, causes; // counts of PEs
};

Board *board;
int me;
bool proxied;
long objects_before;
std::vector<void *> pinned_blocks, device_blocks;

void await(const std::atomic<int> &count, int least)
{
    while (count < least)
        usleep(500);
}

// What the stand-in driver has yet to release, if there is one.
long live_objects()
{
    auto count = reinterpret_cast<long (*)()>(dlsym(RTLD_DEFAULT, "standin_live_objects"));
    return count ? count() : 0;
}

void join(Job job, int size)
{
    if (me == 0) {
        CHECK_EQUAL(shmemx_get_unique_id(&board->ids[job]), 0);
        board->ids_made = job + 1;
    }
    await(board->ids_made, job + 1);
    CHECK_EQUAL(shmemx_set_unique_id(&board->ids[job], me, size), 0);
    shmem_init();
    CHECK_EQUAL(shmemx_error(), 0);
}

__global__ void greet(long *word, long *got)
{
    shmemg_long_p(word, shmemg_my_pe() + 1, 1 - shmemg_my_pe());
    shmemg_barrier_all();
    *got = shmemg_job_status() ? -1 : *word;
}

void finalize()
{
    int is_running = 0;
    shmem_query_initialized(&is_running);
    if (is_running)
        shmem_finalize();
    CHECK_EQUAL(shmemx_error(), 0);
    for (void *block : pinned_blocks)
        CUDA(cudaFreeHost(block));
    for (void *block : device_blocks)
        CUDA(cudaFree(block));
    pinned_blocks.clear();
    device_blocks.clear();
}

// For the survivors.
void run_sound_job(Job job)
{
    join(job, pes - 1);
    long *words = symmetric<long>(2), *got = pinned<long>(2);
    greet<<<1, 1>>>(words, got);
    CHECK_EQUAL(shmemx_long_sum_reduce_on_stream(SHMEM_TEAM_WORLD, words + 1, words, 1, nullptr),
                0);
    CUDA(cudaMemcpy(got + 1, words + 1, sizeof(long), cudaMemcpyDefault));
    CHECK_EQUAL(got[0], 2 - me);
    CHECK_EQUAL(got[1], 3);
    finalize();
}

[[noreturn]] void run_pe(const test_case *test)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (proxied)
        setenv("FERRY_NODE", me == absent ? "far" : "near", 1);
    shmemx_errors_return(1);
    int devices = 0;
    CUDA(cudaGetDeviceCount(&devices));
    CUDA(cudaSetDevice(me % devices));
    if (me != absent)
        run_sound_job(BEFORE);
    objects_before = live_objects();
    test->run();
    shmemx_error();
    finalize();
    CHECK(me == absent || live_objects() == objects_before);
    if (me != absent)
        run_sound_job(AFTER);
    exit(0);
}

// Returns the status of the next PE to stop or end, which has to be `expected` if that is not 0.
int await_pe(pid_t expected)
{
    int status = 0;
    pid_t changed = waitpid(-1, &status, WUNTRACED);
    CHECK(changed > 0 && (!expected || changed == expected));
    return status;
}

// A survivor that ends meanwhile has failed a check.
void supervise_until(const std::atomic<int> &count, int least)
{
    for (int status; count < least; usleep(500))
        CHECK_EQUAL(waitpid(-1, &status, WNOHANG), 0);
}

void supervise(pid_t victim)
{
    supervise_until(board->fate, 0);
    int left = pes;
    if (board->fate == KILLED || board->fate == STOPPED) {
        CHECK(WIFSTOPPED(await_pe(victim)));
        board->is_absent = 1;
        supervise_until(board->fate == KILLED ? board->queued : board->failed, 2);
        CHECK_EQUAL(kill(victim, SIGKILL), 0);
        CHECK_EQUAL(waitpid(victim, nullptr, 0), victim);
        left--;
    } else if (board->fate == CRASHES) {
        int status = await_pe(victim);
        CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        left--;
    }
    while (left--)
        CHECK_EQUAL(await_pe(0), 0);
}

void run_case(const test_case *test)
{
    void *memory =
        mmap(nullptr, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    board = static_cast<Board *>(memory);
    board->fate = -1;
    pid_t last = 0;
    for (me = 0; me < pes; me++)
        if ((last = fork()) == 0)
            run_pe(test);
    supervise(last);
    munmap(memory, sizeof(*board));
    printf("passed: %s\n", test->name);
    fflush(stdout);
}

void expect_status(int status, const char *text)
{
    int found = shmemx_job_status();
    bool is_right = (found == status || found == SHMEMX_ERROR_PEER_LOST) &&
                    strstr(shmemx_error_message(), text);
    if (!is_right)
        fprintf(stderr, "PE %d has error %d: %s\n", me, found, shmemx_error_message());
    CHECK(is_right);
    board->causes += found == status;
}

} // namespace

bool is_proxied()
{
    return proxied;
}

void *allocate_pinned(size_t bytes)
{
    void *block = nullptr;
    CUDA(cudaMallocHost(&block, bytes));
    pinned_blocks.push_back(block);
    return memset(block, 0, bytes);
}

void *allocate_on_device(size_t bytes)
{
    CUDA(cudaMalloc(&device_blocks.emplace_back(), bytes));
    return device_blocks.back();
}

void start_job_without_heap(Fate fate)
{
    board->fate = fate;
    join(FAILING, pes);
}

void start_job(Fate fate)
{
    start_job_without_heap(fate);
    shmemg_free(symmetric<char>());
}

void meet_pes()
{
    board->ready++;
    await(board->ready, pes);
}

void lose_pe(const std::function<void()> &last_act)
{
    meet_pes();
    if (me != absent)
        return await(board->is_absent, 1);
    if (board->fate == KILLED || board->fate == STOPPED)
        raise(SIGSTOP);
    board->is_absent = 1;
    await(board->fate == IDLE ? board->failed : board->queued, 2);
    if (board->fate == CRASHES) {
        signal(SIGSEGV, [](int) { raise(SIGKILL); });
        last_act();
        CHECK(!"the kernels have crashed");
    }
    if (board->fate == ABORTS)
        shmemx_job_abort("enough");
    while (!shmemx_job_status())
        usleep(500);
    finalize();
    exit(0);
}

void expect_failure(int status, const char *text)
{
    board->queued++;
    CUDA(cudaDeviceSynchronize());
    expect_status(status, text);
    board->failed++;
    await(board->failed, 2);
    CHECK(board->causes > 0);
}

void let_pe_1_queue_first()
{
    await(board->queued, me == 0);
}

void expect_loss()
{
    // The kernels cannot end before both survivors have queued theirs.
    CHECK_EQUAL(shmemx_job_status(), 0);
    expect_failure(SHMEMX_ERROR_PEER_LOST, board->fate == ABORTS ? "enough" : "PE 2");
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 1);
    proxied = strcmp(argv[1], "proxied") == 0;
    cases_run(run_case);
    return 0;
}
