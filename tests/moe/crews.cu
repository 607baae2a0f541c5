// Checks which blocks stay for a late peer (moe/kernels/crew.cuh), by watching a channel's state.
// Neither back end limits the blocks of several launches together, so a full GPU cannot be staged.
#include <unistd.h>

#include "../../moe/exchange.h"
#include "trial.h"

extern "C" const channel_state *state_of_channel(ferry_moe_handle_t handle);

static channel_state read_state(ferry_moe_handle_t handle, cudaStream_t stream)
{
    channel_state state;
    CHECK_OK(cudaMemcpyAsync(&state, state_of_channel(handle), sizeof(state), cudaMemcpyDefault,
                             stream));
    CHECK_OK(cudaStreamSynchronize(stream));
    return state;
}

// The other PEs start an exchange only when all of PE 0's receiving blocks have started. If
// FERRY_CPU_BLOCKS is one more than may wait, that takes the rest to have left.
static void decode_with_late_peers(ferry_moe_handle_t handle, const Trial &trial)
{
    cudaStream_t watcher = new_stream();
    bool early = shmem_my_pe() == 0;
    for (uint64_t epoch = 1; epoch <= 4; epoch++) {
        if (!early)
            shmem_sync_all();
        CHECK_OK(epoch % 2 ? ferry_moe_dispatch(handle, &trial.dispatch, trial.stream)
                           : ferry_moe_combine(handle, &trial.combine, trial.stream));
        if (early) {
            // The count of started blocks is also 0 before the first, but then there is no vote.
            while (read_state(handle, watcher).vote != 2 * epoch ||
                   read_state(handle, watcher).started_blocks)
                usleep(1000);
            shmem_sync_all();
        }
        if (epoch % 2)
            trial.check_dispatch();
        else
            trial.check_combine();
        trial.clear_output();
    }
    CHECK_OK(cudaStreamDestroy(watcher));
}

// With no peer late, no block may leave for want of a flag.
static void decode_in_time(ferry_moe_handle_t handle, const Trial &trial)
{
    CHECK_OK(ferry_moe_dispatch_send(handle, &trial.dispatch, trial.stream));
    CHECK_OK(cudaStreamSynchronize(trial.stream));
    shmem_barrier_all();
    CHECK_OK(ferry_moe_receive(handle, trial.stream));
    channel_state state = read_state(handle, trial.stream);
    CHECK_EQUAL(state.vote, 2 * state.epoch + 1);
    trial.check_dispatch();
}

// Each block that has joined asks for one stripe too many.
static void prefill_in_time(ferry_moe_handle_t handle, const Trial &trial)
{
    CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, trial.stream));
    channel_state state = read_state(handle, trial.stream);
    CHECK(state.schedule.stripes > 16);
    CHECK_EQUAL(state.next_stripe, 2 * state.schedule.stripes);
    trial.check_dispatch();
}

// For a driver that reports an H100's multiprocessors, of which 16 may wait.
MOE_CASE(crews, int mode, int)
{
    int tokens = mode == FERRY_MOE_DECODE ? 33 * 8 : 80;
    Fixture fixture(SHMEM_TEAM_WORLD, shape_of(mode, tokens, 16, 2 * shmem_n_pes(), 1));
    Trial trial(fixture.world, plain_form(fixture.world), {}, new_stream());
    trial.load(even_routing(fixture.world, 1));
    ferry_moe_handle_t handle = new_handle(fixture);
    if (mode == FERRY_MOE_DECODE) {
        decode_with_late_peers(handle, trial);
        decode_in_time(handle, trial);
    } else {
        prefill_in_time(handle, trial);
    }
    CHECK_OK(cudaStreamDestroy(trial.stream));
}
