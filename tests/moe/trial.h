// A trial is one batch of tokens on one handle: its arrays on the device, and their check against
// the model.
#pragma once

#include <cstring>

#include <cuda_runtime.h>

#include "model.h"
#include "support/cases.h"
#include "support/check.h"

#define CHECK_OK(call) CHECK_EQUAL(call, 0)

// Device memory between two guards. It starts `skew` bytes past an aligned address.
class Array
{
  public:
    explicit Array(size_t length, size_t skew = 0);
    Array(const Array &) = delete;
    ~Array();

    template <class T = char> T *data() const
    {
        return (T *)(memory + start);
    }

    // The rest of the array is `untouched`, or is expected to be.
    void write(const void *from, size_t length, cudaStream_t stream) const;
    // With the `type` of the elements, any NaN passes for the one that has every bit set.
    void expect(const char *name, const void *wanted, size_t length, cudaStream_t stream,
                int type = 0) const;

  private:
    char *memory = nullptr;
    size_t start, total;
};

// The library's object for a world. `world.shape` may have defaults, and then loses them.
class Fixture
{
  public:
    Fixture(shmem_team_t team, ferry_moe_shape_t shape, void *workspace = nullptr,
            size_t bytes = 0);
    Fixture(const Fixture &) = delete;
    ~Fixture();

    ferry_moe_t moe = nullptr;
    World world;
};

// Arguments that change nothing in the result.
struct Variant {
    bool wide_ids = false, count_on_device = false;
    size_t token_gap = 0, skew = 0;
    int max_sms = 0;
};

ferry_moe_shape_t shape_of(int mode, int max_tokens, int hidden, int experts, int topk);
// Packed, with room for any routing.
Form plain_form(const World &world, int format = FERRY_MOE_OPAQUE);
// `seed` is the same on all members.
Form random_form(const World &world, uint64_t seed);
Variant random_variant(const World &world, uint64_t seed);

class Trial
{
  public:
    Trial(const World &in, const Form &formed, const Variant &how = {}, cudaStream_t on = nullptr);

    // Writes the inputs of both exchanges, clears their outputs, and sets the arguments.
    void load(const Routing &next);
    void clear_output() const;
    // These wait for the stream.
    void check_counts() const;
    void check_dispatch() const;
    void check_combine(const std::vector<int> &dropped = {}) const;
    void check_no_rows() const;
    void check_all_nan() const;
    void check_output(const Bytes &wanted) const;

    // Loads, dispatches, combines and checks.
    void run(ferry_moe_handle_t handle, const Routing &next);

    const World &world;
    const Form form;
    const Variant variant;
    cudaStream_t stream;
    ferry_moe_dispatch_args_t dispatch = {};
    ferry_moe_combine_args_t combine = {};

  private:
    void point_at_arrays();

    Routing routing;
    Placing placing;
    size_t most_tokens, token_stride;
    Array count, ids, weights, tokens, scales;
    Array rows, row_scales, row_weights, origins, counts, offsets;
    Array results, output;
};

ferry_moe_handle_t new_handle(const Fixture &fixture, int channel = 0);
cudaStream_t new_stream();

template <class Calls> cudaGraphExec_t capture(cudaStream_t stream, Calls calls)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    CHECK_OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    calls();
    CHECK_OK(cudaStreamEndCapture(stream, &graph));
    CHECK_OK(cudaGraphInstantiateWithFlags(&replay, graph, 0));
    CHECK_OK(cudaGraphDestroy(graph));
    return replay;
}

// A case that main.cu runs in each chosen mode. NAME=AMOUNT on the command line gives the amount,
// which is otherwise 1. The arguments after the name declare the two parameters.
#define MOE_CASE(name, ...)                                                                        \
    static void run_##name(__VA_ARGS__);                                                           \
    CASE(name)                                                                                     \
    {                                                                                              \
        run_##name(current_mode, case_argument(0) ? (int)case_number(0) : 1);                      \
    }                                                                                              \
    static void run_##name(__VA_ARGS__)

extern int current_mode;
