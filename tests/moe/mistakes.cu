// Checks that every mistake is reported, touches nothing that it should not, and leaves the library
// usable.
#include <sched.h>

#include <shmemg.h>

#include "trial.h"

#define CHECK_FAILS(call, result, words)                                                           \
    do {                                                                                           \
        CHECK_EQUAL(call, result);                                                                 \
        CHECK(strstr(ferry_moe_last_error(), words));                                              \
    } while (0)

// Changes one thing in a copy of `good`, which `call` sees as `bad`.
#define CHECK_REFUSES(good, change, call, words)                                                   \
    do {                                                                                           \
        auto bad = good;                                                                           \
        bad.change;                                                                                \
        CHECK_FAILS(call, FERRY_MOE_INVALID, words);                                               \
    } while (0)

static bool is_last()
{
    return shmem_my_pe() == shmem_n_pes() - 1;
}

static void bad_shapes(const ferry_moe_shape_t &shape)
{
    ferry_moe_t moe = nullptr;
    auto create = [&](const ferry_moe_shape_t &asked) {
        return ferry_moe_create(SHMEM_TEAM_WORLD, &asked, nullptr, 0, &moe);
    };
    std::vector<int32_t> placement(shape.experts, shmem_n_pes());
    CHECK_REFUSES(shape, size = 0, create(bad), "sizeof(ferry_moe_shape_t)");
    CHECK_REFUSES(shape, mode = 2, create(bad), "mode is 2");
    CHECK_REFUSES(shape, hidden = 0, create(bad), "hidden is 0");
    CHECK_REFUSES(shape, experts = -1, create(bad), "experts is -1");
    CHECK_REFUSES(shape, topk = 33, create(bad), "must be 1 to 32");
    CHECK_REFUSES(shape, max_tokens = INT32_MAX, create(bad), "max_tokens");
    CHECK_REFUSES(shape, row_type = FERRY_MOE_INT32, create(bad), "row_type");
    CHECK_REFUSES(shape, placement = placement.data(), create(bad), "placement[0]");
    CHECK_FAILS(ferry_moe_create(SHMEM_TEAM_INVALID, &shape, nullptr, 0, &moe), FERRY_MOE_INVALID,
                "not a member");

    size_t bytes = 0;
    CHECK_OK(ferry_moe_workspace_size(&shape, shmem_n_pes(), &bytes));
    void *workspace = shmemg_malloc(2 * bytes);
    CHECK_FAILS(ferry_moe_create(SHMEM_TEAM_WORLD, &shape, workspace, bytes - 1, &moe),
                FERRY_MOE_INVALID, "and needs");
    ferry_moe_shape_t own = shape;
    own.experts -= is_last();
    CHECK_FAILS(ferry_moe_create(SHMEM_TEAM_WORLD, &own, workspace, 2 * bytes, &moe),
                FERRY_MOE_MISMATCH, "another shape");
    CHECK(!moe);
    shmemg_free(workspace);
}

// Programs that were built with an earlier header, or a later one.
static void other_versions(const ferry_moe_shape_t &shape)
{
    size_t wanted = 0, bytes = 0;
    CHECK_OK(ferry_moe_workspace_size(&shape, 2, &wanted));
    ferry_moe_shape_t earlier = shape;
    earlier.size = offsetof(ferry_moe_shape_t, placement);
    earlier.placement = (const int32_t *)1;
    CHECK_OK(ferry_moe_workspace_size(&earlier, 2, &bytes));
    CHECK_EQUAL(bytes, wanted);
    struct {
        ferry_moe_shape_t known;
        size_t unknown;
    } later = {shape, 0};
    later.known.size = sizeof(later);
    CHECK_OK(ferry_moe_workspace_size(&later.known, 2, &bytes));
    CHECK_REFUSES(later, unknown = 1, ferry_moe_workspace_size(&bad.known, 2, &bytes),
                  "this version lacks");
}

static void bad_arguments(const Fixture &fixture, Trial &trial)
{
    ferry_moe_handle_t handle = nullptr;
    CHECK_FAILS(ferry_moe_handle_create(fixture.moe, 2, &handle), FERRY_MOE_INVALID, "channel 2");
    handle = new_handle(fixture);
    trial.load(even_routing(fixture.world, 1));
    auto dispatch = [&](const auto &args) { return ferry_moe_dispatch(handle, &args, nullptr); };
    auto combine = [&](const auto &args) { return ferry_moe_combine(handle, &args, nullptr); };
    ferry_moe_dispatch_args_t args = trial.dispatch;
    CHECK_FAILS(combine(trial.combine), FERRY_MOE_INVALID, "not been through a dispatch");
    CHECK_FAILS(ferry_moe_receive(handle, nullptr), FERRY_MOE_INVALID, "no send");
    CHECK_REFUSES(args, reuse = 1, dispatch(bad), "no routing");
    CHECK_REFUSES(args, count = -1, dispatch(bad), "count is -1");
    CHECK_REFUSES(args, ids = nullptr, dispatch(bad), "ids is NULL");
    CHECK_REFUSES(args, id_type = FERRY_MOE_FP32, dispatch(bad), "id_type");
    CHECK_REFUSES(args, format = 3, dispatch(bad), "not a format");
    CHECK_REFUSES(args, scale_bytes = 1, dispatch(bad), "max_token_bytes");
    CHECK_REFUSES(args, token_stride = 2, dispatch(bad), "token_stride");
    CHECK_REFUSES(args, stride = args.capacity, dispatch(bad), "exceed the capacity");
    CHECK_REFUSES(args, rows = nullptr, dispatch(bad), "rows is NULL");
    CHECK_REFUSES(args, counts = (int32_t *)((char *)args.counts + 1), dispatch(bad), "aligned");
    args.count++;
    CHECK_FAILS(dispatch(args), FERRY_MOE_TOO_MANY_TOKENS, "max_tokens is 6");
    trial.check_no_rows();

    if (fixture.world.shape.mode == FERRY_MOE_PREFILL) {
        CHECK_FAILS(ferry_moe_dispatch_send(handle, &trial.dispatch, nullptr), FERRY_MOE_INVALID,
                    "only decode");
        CHECK_OK(dispatch(trial.dispatch));
    } else {
        CHECK_OK(ferry_moe_dispatch_send(handle, &trial.dispatch, nullptr));
        CHECK_FAILS(dispatch(trial.dispatch), FERRY_MOE_INVALID, "still needs");
        CHECK_FAILS(ferry_moe_handle_destroy(handle), FERRY_MOE_INVALID, "still needs");
        CHECK_OK(ferry_moe_receive(handle, nullptr));
    }
    CHECK_REFUSES(trial.combine, output = nullptr, combine(bad), "output is NULL");
    CHECK_REFUSES(trial.combine, output_type = 9, combine(bad), "output_type");
    CHECK_REFUSES(trial.combine, reserved = 1, combine(bad), "`reserved`");
    CHECK_OK(combine(trial.combine));
    trial.check_dispatch();
    trial.check_combine();
}

static void check_status(const Fixture &fixture, bool here, int result, const char *words)
{
    CHECK_OK(cudaDeviceSynchronize());
    if (here)
        CHECK_FAILS(ferry_moe_status(fixture.moe), result, words);
    CHECK_OK(ferry_moe_status(fixture.moe));
}

static void bad_ids(const Fixture &fixture, Trial &trial, ferry_moe_handle_t handle)
{
    const World &world = fixture.world;
    for (int64_t id : {int64_t{-2}, (int64_t)world.shape.experts, int64_t{1} << 32}) {
        Routing routing = even_routing(world, 2);
        routing.batches.back().ids[5] = routing.batches.back().ids[9] = id;
        trial.run(handle, routing);
        check_status(fixture, is_last(), FERRY_MOE_BAD_EXPERT, "choice 1 of token 2");
    }
}

static void bad_counts(const Fixture &fixture, Trial &trial, ferry_moe_handle_t handle)
{
    for (int32_t count : {fixture.world.shape.max_tokens + 1, -1}) {
        Routing routing = even_routing(fixture.world, 3);
        // The last PE's ids are good, but the result is as if none were.
        std::vector<int64_t> &ids = routing.batches.back().ids;
        ids.assign(ids.size(), -2);
        trial.load(routing);
        if (is_last()) {
            CHECK_OK(cudaMemset((void *)trial.dispatch.ids, 0, ids.size() * sizeof(int64_t)));
            CHECK_OK(cudaMemcpy((void *)trial.dispatch.device_count, &count, sizeof(count),
                                cudaMemcpyHostToDevice));
        }
        CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, nullptr));
        CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
        trial.check_dispatch();
        trial.check_combine();
        check_status(fixture, is_last(), FERRY_MOE_TOO_MANY_TOKENS, "outside 0..6");
        CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
        check_status(fixture, is_last(), FERRY_MOE_TOO_MANY_TOKENS, "outside 0..6");
    }
}

static void disagreements(const Fixture &fixture, Trial &trial, ferry_moe_handle_t handle)
{
    ferry_moe_handle_t other = new_handle(fixture);
    Routing routing = even_routing(fixture.world, 5);
    trial.run(handle, routing);
    trial.run(other, routing);
    trial.load(routing);
    CHECK_OK(ferry_moe_combine(is_last() ? other : handle, &trial.combine, nullptr));
    check_status(fixture, true, FERRY_MOE_MISMATCH, "another handle");
    trial.check_all_nan();

    trial.load(routing);
    CHECK_OK(is_last() ? ferry_moe_combine(handle, &trial.combine, nullptr)
                       : ferry_moe_dispatch(handle, &trial.dispatch, nullptr));
    check_status(fixture, true, FERRY_MOE_MISMATCH, "another call");
    if (is_last())
        trial.check_all_nan();

    trial.load(routing);
    ferry_moe_dispatch_args_t args = trial.dispatch;
    args.payload_bytes = is_last() ? 8 : 0;
    CHECK_OK(ferry_moe_dispatch(handle, &args, nullptr));
    check_status(fixture, true, FERRY_MOE_MISMATCH, "another format");
    CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
    check_status(fixture, true, FERRY_MOE_MISMATCH, "dispatch had failed");
    trial.check_no_rows();
    trial.check_all_nan();
}

// Needs two PEs or more.
MOE_CASE(mistakes, int mode, int)
{
    ferry_moe_shape_t shape = shape_of(mode, 6, 24, 3 * shmem_n_pes(), 2);
    bad_shapes(shape);
    other_versions(shape);
    Fixture fixture(SHMEM_TEAM_WORLD, shape);
    Variant variant;
    variant.wide_ids = variant.count_on_device = true;
    Trial trial(fixture.world, plain_form(fixture.world), variant);
    bad_arguments(fixture, trial);
    ferry_moe_handle_t handle = new_handle(fixture);
    bad_ids(fixture, trial, handle);
    bad_counts(fixture, trial, handle);
    disagreements(fixture, trial, handle);
    trial.run(handle, irregular_routing(fixture.world, 6));
}

// A host that asks while the kernel runs gets the whole report, or none.
MOE_CASE(early_status, int mode, int iterations)
{
    Fixture fixture(SHMEM_TEAM_WORLD, shape_of(mode, 6, 24, 3 * shmem_n_pes(), 2));
    Trial trial(fixture.world, plain_form(fixture.world));
    ferry_moe_handle_t handle = new_handle(fixture);
    // An odd number, so that a report differs from the one whose place it takes.
    const char *words[] = {"choice 1 of token 1", "choice 0 of token 2", "choice 1 of token 2"};
    for (int i = 0; i < iterations; i++) {
        Routing routing = even_routing(fixture.world, 2);
        for (auto &batch : routing.batches)
            batch.ids[3 + i % 3] = -2;
        trial.load(routing);
        CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, nullptr));
        int status = FERRY_MOE_SUCCESS;
        while ((status = ferry_moe_status(fixture.moe)) == FERRY_MOE_SUCCESS)
            sched_yield();
        CHECK_FAILS(status, FERRY_MOE_BAD_EXPERT, words[i % 3]);
        CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
        check_status(fixture, true, FERRY_MOE_BAD_EXPERT, words[i % 3]);
    }
}
