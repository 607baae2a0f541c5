// Checks teams from lists in kernels and on streams, up to the last slot.
#include <shmemg.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "teams/lists.h"

#define CUDA(call) CHECK_EQUAL(call, cudaSuccess)

// In the GPU heap.
struct Words {
    long inbox, own[2], sum;
    long gathered[2 * MOST_PES];
    long ranks[MOST_PES]; // by PE
    shmemx_msg_status_t status;
};

// Members give one word or two to the collect, so that they have to tell one another its size.
__global__ void use_team(shmem_team_t team, Words *words, long value)
{
    int me = shmemg_team_my_pe(team), size = shmemg_team_n_pes(team);
    for (int pe = 0; pe < shmemg_n_pes(); pe++)
        words->ranks[pe] = shmemg_team_translate_pe(SHMEM_DEVICE_TEAM_WORLD, pe, team);
    words->own[0] = words->own[1] = value + shmemg_my_pe();
    shmemg_team_barrier(team);
    shmemg_long_p(&words->inbox, words->own[0],
                  shmemg_team_translate_pe(team, (me + 1) % size, SHMEM_DEVICE_TEAM_WORLD));
    shmemg_team_barrier(team);
    shmemg_long_sum_reduce(team, &words->sum, words->own, 1);
    shmemg_long_collect(team, words->gathered, words->own, 1 + me % 2);
}

static Words read_back(const Words *words)
{
    Words copy;
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(&copy, words, sizeof(copy), cudaMemcpyDefault));
    return copy;
}

static void check_kernel(shmem_team_t team, const list &members, Words *words, long value)
{
    use_team<<<1, 1>>>(team, words, value);
    Words got = read_back(words);
    CHECK_EQUAL(got.inbox, value + members.pes[neighbour(&members, -1)]);
    long sum = 0;
    for (int rank = 0, at = 0; rank < members.size; at += 1 + rank % 2, rank++) {
        CHECK_EQUAL(got.gathered[at], value + members.pes[rank]);
        sum += value + members.pes[rank];
    }
    CHECK_EQUAL(got.sum, sum);
    for (int pe = 0; pe < shmem_n_pes(); pe++)
        CHECK_EQUAL(got.ranks[pe], shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team));
}

// After check_kernel.
static void check_stream(shmem_team_t team, const list &members, Words *words, long value)
{
    shmemx_long_fcollect_on_stream(team, words->gathered, words->own, 1, nullptr);
    shmemx_group_start();
    CHECK(!shmemx_team_send_on_stream(team, words->own, sizeof(long), 3, neighbour(&members, -1),
                                      nullptr));
    CHECK(!shmemx_team_recv_on_stream(team, &words->inbox, sizeof(long), 3, SHMEMX_MSG_ANY_PE,
                                      &words->status, nullptr));
    shmemx_group_end();
    Words got = read_back(words);
    for (int rank = 0; rank < members.size; rank++)
        CHECK_EQUAL(got.gathered[rank], value + members.pes[rank]);
    CHECK_EQUAL(got.status.pe, neighbour(&members, 1));
    CHECK_EQUAL(got.inbox, value + members.pes[got.status.pe]);
}

static Words *new_words()
{
    auto *words = static_cast<Words *>(shmemg_calloc(1, sizeof(Words)));
    CHECK(words);
    return words;
}

CASE(gpu_shuffled)
{
    // The first team is older than the GPU heap.
    list members = reversed();
    shmem_team_t team = create(&members, 0);
    Words *words = new_words();
    check_kernel(team, members, words, 5);
    shmem_team_destroy(team);
    for (int turn = 0; turn < 3 * shmem_n_pes(); turn++) {
        members = shuffled(turn, 1 + turn % shmem_n_pes());
        if (members.rank < 0)
            continue;
        team = create(&members, 0);
        check_kernel(team, members, words, 100L * turn);
        check_stream(team, members, words, 100L * turn);
        shmem_team_destroy(team);
    }
    shmemg_free(words);
}

// One team's receive waits, and does not hold up another's of the same PE and tag. Its destruction
// then waits for it.
CASE(gpu_messages_keep_apart)
{
    list members = reversed();
    Words *words = new_words();
    shmem_team_t teams[2];
    cudaStream_t streams[2];
    for (int i = 0; i < 2; i++) {
        teams[i] = create(&members, 0);
        CUDA(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
        CHECK(!shmemx_team_recv_on_stream(teams[i], &words->own[i], sizeof(long), 0,
                                          neighbour(&members, -1), nullptr, streams[i]));
    }
    for (long i = 1; i >= 0; i--) {
        long value = 10 + i;
        CHECK(!shmemx_team_send(teams[i], &value, sizeof(value), 0, neighbour(&members, 1)));
        shmem_team_destroy(teams[i]);
        CUDA(cudaStreamQuery(streams[i]));
        CUDA(cudaStreamDestroy(streams[i]));
    }
    Words got = read_back(words);
    CHECK(got.own[0] == 10 && got.own[1] == 11);
    shmemg_free(words);
}

// Teams whose indices differ only in a high bit take turns, and so do neighbours in the tables.
CASE(gpu_thousands)
{
    int n = shmem_n_pes();
    Words *words = new_words();
    std::vector<shmem_team_t> teams(MOST_TEAMS);
    for (size_t i = 0; i < teams.size(); i++) {
        list members = shuffled(i, n);
        teams[i] = create(&members, 0);
    }
    for (int i : {0, 256, 128, 127, 129, 2048, MOST_TEAMS - 1, 0, 128}) {
        check_kernel(teams[i], shuffled(i, n), words, i);
        check_stream(teams[i], shuffled(i, n), words, i);
    }
    for (shmem_team_t team : teams)
        shmem_team_destroy(team);
    shmemg_free(words);
}

// PE 1 goes on to finalize, while its stream waits for long enough that the watchdog looks.
static void send_late(Words *words, bool in_graph)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA(cudaLaunchHostFunc(
        stream, [](void *) { sleep(2); }, nullptr));
    if (in_graph)
        CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(!shmemx_team_send_on_stream(SHMEM_TEAM_WORLD, words->own, sizeof(long), 0, 0, stream));
    if (!in_graph)
        return;
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    CUDA(cudaGraphLaunch(executable, stream));
}

static int receive_from_pe_1()
{
    long word;
    return shmemx_team_recv(SHMEM_TEAM_WORLD, &word, sizeof(word), 0, 1, nullptr);
}

CASE(finalizing_with_graph)
{
    Words *words = new_words();
    if (shmem_my_pe() == 1)
        send_late(words, true);
    else
        CHECK_EQUAL(receive_from_pe_1(), SHMEMX_SUCCESS);
}

// The second message never comes. There is no timeout, and a thread at work, as in an interpreter.
CASE(finalizing_with_stream)
{
    shmemx_errors_return(1);
    Words *words = new_words();
    if (shmem_my_pe() == 1) {
        send_late(words, false);
        return;
    }
    std::atomic<bool> is_over{false};
    std::thread busy([&] {
        while (!is_over)
            usleep(1000);
    });
    CHECK_EQUAL(receive_from_pe_1(), SHMEMX_SUCCESS);
    CHECK(receive_from_pe_1() != 0);
    CHECK_ERROR(SHMEMX_ERROR_PEER_LOST, "PE 1 is finalizing while PE 0 waits for it");
    is_over = true;
    busy.join();
}

// Each PE fills all but its last four slots with teams of its own, which takes no messages.
CASE(wide_teams)
{
    CHECK(shmem_n_pes() > 64);
    shmemx_errors_return(1);
    list alone = {1, 0, {shmem_my_pe()}}, members[2];
    for (int i = 0; i < MOST_TEAMS - 4; i++)
        create(&alone, 0);
    Words *words = new_words();
    shmem_team_t teams[2], refused;
    for (int i = 0; i < 2; i++) {
        members[i] = shuffled(i, shmem_n_pes());
        teams[i] = create(&members[i], 0);
    }
    CHECK_EQUAL(shmemx_team_create(alone.pes, 1, 0, &refused), SHMEMX_ERROR_NO_MEMORY);
    for (int i = 0; i < 2; i++)
        check_kernel(teams[i], members[i], words, i);
    shmem_team_destroy(teams[0]);
    for (int i = 0; i < 2; i++)
        create(&alone, 0);
    shmemg_free(words);
}
