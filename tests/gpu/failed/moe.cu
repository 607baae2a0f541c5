// The waits of MoE's exchanges. Each member has one expert, which every token chooses.
#include <cmath>
#include <cstring>
#include <ferry_moe.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

constexpr int tokens = 6, hidden = 16, capacity = pes * tokens;

namespace
{

struct Layer {
    ferry_moe_t moe = nullptr;
    ferry_moe_handle_t handle = nullptr;
    ferry_moe_dispatch_args_t out = {};
    ferry_moe_combine_args_t back = {};
    float *output = pinned<float>(tokens * hidden);

    explicit Layer(ferry_moe_mode mode)
    {
        ferry_moe_shape_t shape = {};
        shape.size = sizeof(shape);
        shape.mode = mode;
        shape.max_tokens = tokens;
        shape.hidden = hidden;
        shape.experts = shape.topk = pes;
        shape.row_type = FERRY_MOE_FP32;
        CHECK_EQUAL(ferry_moe_create(SHMEM_TEAM_WORLD, &shape, nullptr, 0, &moe), 0);
        CHECK_EQUAL(ferry_moe_handle_create(moe, 0, &handle), 0);
        describe_exchanges();
        queue();
        CUDA(cudaDeviceSynchronize());
        CHECK_EQUAL(output[tokens * hidden - 1], pes);
    }

    void describe_exchanges()
    {
        int32_t *ids = pinned<int32_t>(tokens * pes);
        float *input = pinned<float>(tokens * hidden);
        for (int i = 0; i < tokens * pes; i++)
            ids[i] = i % pes;
        for (int i = 0; i < tokens * hidden; i++)
            input[i] = 1;
        out.size = sizeof(out);
        out.count = tokens;
        out.ids = ids;
        out.tokens = input;
        out.capacity = capacity;
        out.rows = pinned<float>(capacity * hidden);
        out.counts = pinned<int32_t>();
        back.size = sizeof(back);
        back.rows = out.rows;
        back.output = output;
    }

    void queue(cudaStream_t stream = nullptr) const
    {
        CHECK_EQUAL(ferry_moe_dispatch(handle, &out, stream), 0);
        CHECK_EQUAL(ferry_moe_combine(handle, &back, stream), 0);
    }

    void expect_nan(const char *text) const
    {
        for (int i = 0; i < tokens * hidden; i++)
            CHECK(std::isnan(output[i]));
        CHECK_EQUAL(ferry_moe_status(moe), FERRY_MOE_JOB_FAILED);
        CHECK(strstr(ferry_moe_last_error(), text));
        CHECK_EQUAL(ferry_moe_dispatch(handle, &out, nullptr), FERRY_MOE_JOB_FAILED);
        CHECK_EQUAL(ferry_moe_destroy(moe), FERRY_MOE_JOB_FAILED);
    }
};

// The later exchanges run on a channel that has failed.
void lose_dispatch(ferry_moe_mode mode)
{
    start_job(KILLED);
    Layer layer(mode);
    lose_pe();
    for (int i = 0; i < 5; i++)
        layer.queue();
    expect_loss();
    CHECK_EQUAL(*layer.out.counts, 0);
    layer.expect_nan("PE 2");
}

} // namespace

CASE(moe_decode)
{
    lose_dispatch(FERRY_MOE_DECODE);
}

CASE(moe_prefill)
{
    lose_dispatch(FERRY_MOE_PREFILL);
}

// PE 2 arrives, so that the stripes begin, and dies when it first reads its tokens or its rows.
static void lose_stripes(bool in_combine)
{
    start_job(CRASHES);
    Layer layer(FERRY_MOE_PREFILL);
    auto queue = [&] {
        if (!in_combine)
            CHECK_EQUAL(ferry_moe_dispatch(layer.handle, &layer.out, nullptr), 0);
        CHECK_EQUAL(ferry_moe_combine(layer.handle, &layer.back, nullptr), 0);
    };
    lose_pe([&] {
        auto page = (uintptr_t)getpagesize();
        char *pages = pinned<char>(3 * page), *unreadable = pages + -(uintptr_t)pages % page;
        CHECK_EQUAL(mprotect(unreadable, page, PROT_NONE), 0);
        layer.out.tokens = layer.back.rows = unreadable;
        queue();
        cudaDeviceSynchronize();
    });
    queue();
    expect_loss();
    CHECK_EQUAL(*layer.out.counts, in_combine ? capacity : 0);
    layer.expect_nan("PE 2");
}

CASE(moe_dispatch_stripes)
{
    lose_stripes(false);
}

CASE(moe_combine_stripes)
{
    lose_stripes(true);
}

CASE(moe_timeout)
{
    start_job(IDLE);
    Layer layer(FERRY_MOE_DECODE);
    lose_pe();
    shmemx_set_timeout(shmem_my_pe() == 0 ? 0.2 : 0);
    let_pe_1_queue_first();
    CHECK_EQUAL(ferry_moe_combine(layer.handle, &layer.back, nullptr), 0);
    shmemx_set_timeout(0);
    expect_failure(SHMEMX_ERROR_TIMEOUT, "waiting for PE 2 to take part in the exchange");
    layer.expect_nan("timed out after 0.2 s");
}
