// What a decode dispatch and a combine cost, at DeepSeek-V3's routing and in a masked GEMM's
// layout. Each case takes the hidden size.
#include <algorithm>
#include <set>

#include <shmemg.h>

#include "counts.h"
#include "moe/trial.h"

namespace
{

constexpr int tokens = 128, experts = 256, topk = 8;

ferry_moe_shape_t decode_shape()
{
    ferry_moe_shape_t shape =
        shape_of(FERRY_MOE_DECODE, tokens, (int)case_number(0), experts, topk);
    shape.channels = 1;
    return shape;
}

// Each expert has ample room for an even routing.
Form masked_form(const World &world)
{
    Form form = plain_form(world, FERRY_MOE_E4M3_FP32);
    form.stride = 3 * world.members * tokens * topk / experts / 2 + 12;
    form.capacity = form.stride * (int)world.local_experts().size();
    return form;
}

struct Symmetric {
    size_t bytes;
    void *memory = shmemg_malloc(bytes);

    explicit Symmetric(size_t length) : bytes(length)
    {
        CHECK_OK(cudaMemset(memory, untouched, bytes));
        CHECK_OK(cudaDeviceSynchronize());
    }

    ~Symmetric()
    {
        shmemg_free(memory);
    }

    Bytes read() const
    {
        Bytes contents(bytes);
        CHECK_OK(cudaMemcpy(contents.data(), memory, bytes, cudaMemcpyDefault));
        return contents;
    }
};

size_t workspace_bytes()
{
    ferry_moe_shape_t shape = decode_shape();
    size_t bytes = 0;
    CHECK_OK(ferry_moe_workspace_size(&shape, shmem_n_pes(), &bytes));
    return bytes;
}

struct Layer {
    Symmetric workspace{workspace_bytes()};
    Fixture fixture{SHMEM_TEAM_WORLD, decode_shape(), workspace.memory, workspace.bytes};
    const World &world = fixture.world;
    Routing routing = even_routing(world, 1);
    Trial trial{world, masked_form(world)};
    ferry_moe_handle_t handle = new_handle(fixture);
    size_t row_bytes = plain_form(world).payload_bytes;
    // As large on every member, though some may have an expert fewer.
    Symmetric results{row_bytes * trial.form.stride * (experts / world.members + 1)};

    explicit Layer(bool zero_copy = false)
    {
        trial.load(routing);
        CHECK_OK(cudaMemcpy(results.memory, trial.combine.rows, trial.form.capacity * row_bytes,
                            cudaMemcpyDefault));
        trial.combine.rows = results.memory;
        trial.combine.zero_copy = zero_copy;
    }

    Counts run(bool in_halves = false) const
    {
        auto dispatch = in_halves ? ferry_moe_dispatch_send : ferry_moe_dispatch;
        auto combine = in_halves ? ferry_moe_combine_send : ferry_moe_combine;
        trial.clear_output();
        Counts counts = count([&] {
            CHECK_OK(dispatch(handle, &trial.dispatch, nullptr));
            CHECK_OK(in_halves ? ferry_moe_receive(handle, nullptr) : 0);
            CHECK_OK(combine(handle, &trial.combine, nullptr));
            CHECK_OK(in_halves ? ferry_moe_receive(handle, nullptr) : 0);
        });
        check();
        return counts;
    }

    void check() const
    {
        trial.check_dispatch();
        trial.check_combine();
    }

    ferry_moe_counters_t counters() const
    {
        ferry_moe_counters_t sent = {};
        sent.size = sizeof(sent);
        CHECK_OK(ferry_moe_get_counters(fixture.moe, &sent));
        return sent;
    }

    bool is_off_node(int member) const
    {
        return world.nodes[member] != world.nodes[world.me];
    }

    // How many separate stretches of this PE's rows go back to other nodes.
    int stretches() const
    {
        std::set<std::pair<int, int64_t>> found;
        for (int member = 0; member < world.members; member++)
            for (int64_t id : routing.batches[member].ids)
                if (is_off_node(member) && world.holders[id] == world.me)
                    found.insert({member, id});
        return (int)found.size();
    }
};

// Collective: the counts that have limits below, on the PE where each is highest.
Counts highest(Counts counts)
{
    static uint64_t mine[2], most[2];
    mine[0] = counts.commands, mine[1] = counts.system_fences;
    shmem_sync_all();
    shmem_uint64_max_reduce(SHMEM_TEAM_WORLD, most, mine, 2);
    counts.commands = most[0], counts.system_fences = most[1];
    return counts;
}

} // namespace

CASE(launches)
{
    Layer layer;
    for (bool in_halves : {false, true}) {
        counting("decode dispatch and combine%s", in_halves ? ", in halves" : "");
        AT_MOST(layer.run(in_halves).launches, 4);
    }
}

// For one PE, on a driver that reports an H100's multiprocessors. Only the receive halves wait for
// peers. A dispatch's also polls for its first block, so its loads depend on timing.
CASE(halves)
{
    Layer layer;
    constexpr int quarter = 132 / 4;
    auto receive = [&] { CHECK_OK(ferry_moe_receive(layer.handle, nullptr)); };
    counting("decode dispatch, send half");
    Counts counts = count(
        [&] { CHECK_OK(ferry_moe_dispatch_send(layer.handle, &layer.trial.dispatch, nullptr)); });
    AT_MOST(counts.load_rounds, 18);
    counting("decode dispatch, receive half");
    counts = count(receive);
    AT_MOST(counts.blocks, quarter);
    counting("decode combine, send half");
    counts = count(
        [&] { CHECK_OK(ferry_moe_combine_send(layer.handle, &layer.trial.combine, nullptr)); });
    AT_MOST(counts.load_rounds, 20);
    counting("decode combine, receive half");
    counts = count(receive);
    AT_MOST(counts.blocks, quarter);
    AT_MOST(counts.load_rounds, 17);
    layer.check();
}

static void count_commands(int max_sms)
{
    Layer layer;
    layer.trial.dispatch.max_sms = layer.trial.combine.max_sms = max_sms;
    counting("decode dispatch and combine, %d PEs, max_sms %d", shmem_n_pes(), max_sms);
    Counts most = highest(layer.run());
    AT_MOST(most.commands, 256);
    AT_MOST(most.system_fences, 300);
}

CASE(commands)
{
    count_commands(0);
}

// Runs are shortest where one block packs all the tokens, so no grid needs more commands than that.
CASE(most_commands)
{
    count_commands(1);
}

// Each stretch needs a put of its own. Besides, each PE on another node gets a message and two
// flags, and each exchange has a fence on each of four rings, and a flush.
CASE(zero_copy_commands)
{
    Layer layer(true);
    int off_node = 0;
    for (int member = 0; member < layer.world.members; member++)
        off_node += layer.is_off_node(member);
    counting("decode dispatch and combine with zero_copy, %d PEs", shmem_n_pes());
    Counts counts = layer.run(), most = highest(counts);
    AT_MOST(counts.commands, layer.stretches() + 3 * off_node + 2 * (4 + 1));
    AT_MOST(most.commands, 274);
    AT_MOST(most.system_fences, 300);
    EXACTLY(layer.counters().combine_staged_bytes, 0);
}

// With zero_copy, all that changes in the workspace is flags, and rows that other PEs send back.
CASE(staging)
{
    for (bool zero_copy : {false, true}) {
        Layer layer(zero_copy);
        count([&] { CHECK_OK(ferry_moe_dispatch(layer.handle, &layer.trial.dispatch, nullptr)); });
        Bytes before = layer.workspace.read();
        Counts counts = count(
            [&] { CHECK_OK(ferry_moe_combine(layer.handle, &layer.trial.combine, nullptr)); });
        layer.check();
        Bytes after = layer.workspace.read();
        size_t changed = 0, arriving = layer.world.members * sizeof(uint64_t);
        for (size_t i = 0; i < after.size(); i++)
            changed += before[i] != after[i];
        for (int64_t id : layer.routing.batches[layer.world.me].ids)
            arriving += layer.world.holders[id] == layer.world.me ? 0 : layer.row_bytes;
        ferry_moe_counters_t sent = layer.counters();
        counting("decode combine%s", zero_copy ? " with zero_copy" : "");
        EXACTLY(sent.combine_staged_bytes, zero_copy ? 0 : sent.combine_rows * layer.row_bytes);
        EXACTLY(changed <= arriving, zero_copy);
        // Nor does a row pass through a ring's bounce buffer: a command and its hint take 40 bytes.
        AT_MOST(counts.host_bytes, 40 * counts.commands);
    }
}
