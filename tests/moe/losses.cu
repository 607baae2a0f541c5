// Checks that a token's result is right or NaN, and its owner hears why, whether or not it asks.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>
#include <unistd.h>

#include <shmemg.h>

#include "trial.h"

// Each member has its own room, from none to plenty, packed or at a stride.
static Form tight_form(const World &world, uint64_t seed, int member)
{
    World theirs = world;
    theirs.me = member;
    Form form = random_form(theirs, seed);
    Random random(~seed, member);
    if (random.one_in(3))
        return form;
    int share = world.shape.max_tokens * world.shape.topk;
    int locals = (int)theirs.local_experts().size();
    if (form.stride) {
        form.stride = random.between(1, share / locals);
        form.capacity = form.stride * locals;
    } else {
        form.capacity = random.between(0, share);
    }
    return form;
}

// The origins of the rows that the member has no room for.
static std::vector<int> dropped_by(const World &world, const Routing &routing, const Form &form,
                                   int member)
{
    std::vector<int32_t> kept = place(world, routing, form, member).origins;
    std::vector<int> dropped;
    for (int origin : place(world, routing, plain_form(world), member).origins)
        if (origin >= 0 && !std::count(kept.begin(), kept.end(), origin))
            dropped.push_back(origin);
    return dropped;
}

// Returns whether this PE got a bad id. A lost choice counts even if its weight is 0.
static bool spoil(const World &world, Routing &routing, Random &random)
{
    bool here = false;
    for (int member = 0; member < world.members; member++) {
        Batch &batch = routing.batches[member];
        for (float &weight : batch.weights)
            weight = random.one_in(3) ? 0 : weight;
        if (batch.ids.empty() || !random.one_in(3))
            continue;
        for (int64_t id : {-2, world.shape.experts})
            batch.ids[random.between(0, (int)batch.ids.size() - 1)] = id;
        here |= member == world.me;
    }
    return here;
}

static void lose_some(const Fixture &fixture, ferry_moe_handle_t handle, const Routing &routing,
                      bool has_bad_id, bool reuse)
{
    const World &world = fixture.world;
    std::vector<int> dropped;
    bool dropped_here = false;
    for (int member = 0; member < world.members; member++) {
        std::vector<int> some =
            dropped_by(world, routing, tight_form(world, routing.seed, member), member);
        dropped.insert(dropped.end(), some.begin(), some.end());
        dropped_here |= member == world.me && !some.empty();
    }
    bool owns_dropped = std::any_of(dropped.begin(), dropped.end(), [&](int origin) {
        return origin / (world.shape.max_tokens * world.shape.topk) == world.me;
    });
    int of_ids = has_bad_id ? FERRY_MOE_BAD_EXPERT : FERRY_MOE_SUCCESS;

    Trial trial(world, tight_form(world, routing.seed, world.me),
                random_variant(world, routing.seed));
    trial.load(routing);
    trial.dispatch.reuse = reuse;
    CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, nullptr));
    trial.check_dispatch();
    CHECK_EQUAL(ferry_moe_status(fixture.moe),
                dropped_here && !has_bad_id ? FERRY_MOE_NO_ROOM : of_ids);
    size_t row_bytes = plain_form(world).payload_bytes;
    void *lent = shmemg_malloc((4 * plain_form(world).capacity + 64) * row_bytes);
    CHECK_OK(
        cudaMemcpy(lent, trial.combine.rows, trial.form.capacity * row_bytes, cudaMemcpyDefault));
    for (int zero_copy : {0, 1}) {
        trial.combine.zero_copy = zero_copy;
        trial.combine.rows = zero_copy ? lent : trial.combine.rows;
        trial.clear_output();
        CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
        trial.check_combine(dropped);
        CHECK_EQUAL(ferry_moe_status(fixture.moe), owns_dropped ? FERRY_MOE_NO_ROOM : of_ids);
    }
    shmemg_free(lent);
}

// For each type of row and of partial sum: forward, backward with other room, and a sound batch.
MOE_CASE(losses, int mode, int rounds)
{
    for (int i = 0; i < 9 * rounds; i++) {
        Random random(i, shmem_n_pes());
        ferry_moe_shape_t shape = shape_of(mode, 5, random.pick({5, 19}), 2 * shmem_n_pes() + 1, 3);
        shape.row_type = FERRY_MOE_BF16 + i % 3;
        shape.partial_type = FERRY_MOE_BF16 + i / 3 % 3;
        Fixture fixture(SHMEM_TEAM_WORLD, shape);
        ferry_moe_handle_t handle = new_handle(fixture);
        Routing routing = (i % 2 ? irregular_routing : even_routing)(fixture.world, random.next());
        bool has_bad_id = spoil(fixture.world, routing, random);
        for (bool reuse : {false, true}) {
            routing.seed = random.next();
            lose_some(fixture, handle, routing, has_bad_id, reuse);
        }
        Trial(fixture.world, plain_form(fixture.world)).run(handle, even_routing(fixture.world, i));
    }
}

// What a member's experts return in an element. Every sum of these is exact.
static float large_result(int member, int members, int element, bool in_tail)
{
    constexpr float large = 40960;
    if (in_tail && element < 16)
        return 1;
    if (element % 4 == 0) // cancels, but only between the first half of the members and the second
        return member < members / 2 ? large : member < members / 2 * 2 ? -large : 0;
    if (element % 4 == 1)
        return large;
    return element % 4 == 2 ? 0.25f : member == 0 ? INFINITY : 1;
}

// Each token chooses all experts, at one weight. Its parts pass 65504 on each member, only when a
// node adds them up, or by far.
static void sum_large_rows(const Fixture &fixture, int output_type, bool in_tail)
{
    const World &world = fixture.world;
    const int hidden = world.shape.hidden;
    Batch batch = {world.shape.max_tokens, {}, {}};
    std::vector<float> rows, totals;
    for (float weight : {1.0f, 0.25f, 0.5f, 1024.0f}) {
        for (int expert = 0; expert < world.shape.experts; expert++) {
            batch.ids.push_back(expert);
            batch.weights.push_back(weight);
        }
        for (int i = 0; i < hidden; i++) {
            totals.push_back(0);
            for (int holder : world.holders)
                totals.back() += weight * large_result(holder, world.members, i, in_tail);
        }
    }
    Form form = plain_form(world);
    form.output_type = output_type;
    for (int i = 0; i < form.capacity * hidden; i++)
        rows.push_back(large_result(world.me, world.members, i % hidden, in_tail));

    Trial trial(world, form);
    trial.load({1, std::vector<Batch>(world.members, batch)});
    Bytes results = encode(world.shape.row_type, rows);
    CHECK_OK(cudaMemcpy((void *)trial.combine.rows, results.data(), results.size(),
                        cudaMemcpyHostToDevice));
    ferry_moe_handle_t handle = new_handle(fixture);
    CHECK_OK(ferry_moe_dispatch(handle, &trial.dispatch, nullptr));
    CHECK_OK(ferry_moe_combine(handle, &trial.combine, nullptr));
    trial.check_output(encode(output_type, totals));
}

// Rows of 24 elements are summed in packs, and those of 20 partly one by one.
MOE_CASE(large_sums, int mode, int)
{
    for (int row_type : {FERRY_MOE_FP16, FERRY_MOE_BF16}) {
        for (int hidden : {24, 20}) {
            int experts = 2 * shmem_n_pes();
            ferry_moe_shape_t shape = shape_of(mode, 4, hidden, experts, experts);
            shape.row_type = row_type;
            shape.partial_type = row_type == FERRY_MOE_FP16 ? 0 : FERRY_MOE_FP16;
            Fixture fixture(SHMEM_TEAM_WORLD, shape);
            for (int output_type : {FERRY_MOE_FP16, FERRY_MOE_FP32})
                sum_large_rows(fixture, output_type, hidden == 20);
        }
    }
}

static std::string read_line(int descriptor)
{
    std::string line;
    for (char character = 0; read(descriptor, &character, 1) == 1 && character != '\n';)
        line += character;
    return line;
}

// Each message comes once, with no further call of the library, and none hides another.
MOE_CASE(unasked, int mode, int)
{
    Fixture fixture(SHMEM_TEAM_WORLD, shape_of(mode, 3, 8, shmem_n_pes(), 1));
    const World &world = fixture.world;
    Routing routing = {1, {}};
    for (int member = 0; member < world.members; member++) {
        int next = (member + 1) % world.members;
        routing.batches.push_back({3, {next, 99, next}, {1, 1, 1}});
    }
    Form form = plain_form(world);
    form.capacity = 1;
    Trial trial(world, form);
    trial.load(routing);
    ferry_moe_handle_t handle = new_handle(fixture);
    int ends[2], saved = dup(STDERR_FILENO);
    CHECK_OK(pipe(ends));
    CHECK(dup2(ends[1], STDERR_FILENO) >= 0);
    int dispatched = ferry_moe_dispatch(handle, &trial.dispatch, nullptr);
    int combined = ferry_moe_combine(handle, &trial.combine, nullptr);
    std::string lines[] = {read_line(ends[0]), read_line(ends[0]), read_line(ends[0])};
    cudaDeviceSynchronize();
    int status = ferry_moe_status(fixture.moe);
    CHECK(dup2(saved, STDERR_FILENO) >= 0);
    close(ends[1]);
    CHECK(read_line(ends[0]).empty());
    close(ends[0]);
    close(saved);

    CHECK(!dispatched && !combined && status == FERRY_MOE_BAD_EXPERT);
    std::string me = std::to_string(world.me),
                next = std::to_string(routing.batches[world.me].ids[0]);
    std::string wanted[] = {"dispatch: choice 0 of token 1 was expert 99,",
                            "dispatch: expert " + me + " got 2 rows and had room for 1,",
                            "combine: some tokens are NaN, because PE " + next +
                                " had no room for their rows of expert " + next};
    for (int i = 0; i < 3; i++)
        CHECK(lines[i].find("ferry: PE " + me + ": ferry_moe_" + wanted[i]) == 0);
}

// Ends the program right after a fault, with or without shmem_finalize.
MOE_CASE(last_words, int mode, int finalizes)
{
    Fixture fixture(SHMEM_TEAM_WORLD, shape_of(mode, 1, 8, 1, 1));
    Trial trial(fixture.world, plain_form(fixture.world));
    trial.load({1, std::vector<Batch>(fixture.world.members, {1, {7}, {1}})});
    CHECK_OK(ferry_moe_dispatch(new_handle(fixture), &trial.dispatch, nullptr));
    if (finalizes)
        shmem_finalize();
    else
        CHECK_OK(cudaDeviceSynchronize());
    exit(0);
}

// The last PE's ferry_moe_create is refused, so that the job hangs until its time is up.
MOE_CASE(refused_shape, int mode, int)
{
    bool is_last = shmem_my_pe() == shmem_n_pes() - 1;
    ferry_moe_shape_t shape = shape_of(mode, 1, 8, is_last ? 0 : 1, 1);
    ferry_moe_t moe = nullptr;
    CHECK(ferry_moe_create(SHMEM_TEAM_WORLD, &shape, nullptr, 0, &moe) && is_last);
    pause();
}

// The last PE's dispatch, or its combine, is refused. The job then hangs likewise.
MOE_CASE(refusal, int mode, int in_combine)
{
    Fixture fixture(SHMEM_TEAM_WORLD, shape_of(mode, 1, 8, 1, 1));
    Trial trial(fixture.world, plain_form(fixture.world));
    trial.load(even_routing(fixture.world, 1));
    bool is_last = shmem_my_pe() == shmem_n_pes() - 1;
    (in_combine ? trial.combine.max_sms : trial.dispatch.max_sms) = is_last ? -1 : 0;
    ferry_moe_handle_t handle = new_handle(fixture, 1);
    if (ferry_moe_dispatch(handle, &trial.dispatch, nullptr) ||
        ferry_moe_combine(handle, &trial.combine, nullptr))
        pause();
    cudaDeviceSynchronize();
    CHECK(!"the exchange ended without the last PE");
}
