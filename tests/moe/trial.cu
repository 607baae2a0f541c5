// Runs one batch through the library, and compares it with the model: see trial.h.
#include "trial.h"

#include <algorithm>
#include <cstdio>

constexpr size_t guard_bytes = 256;

Array::Array(size_t length, size_t skew)
    : start(guard_bytes + skew), total(start + length + guard_bytes)
{
    CHECK_OK(cudaMalloc((void **)&memory, total));
}

Array::~Array()
{
    CHECK_OK(cudaFree(memory));
}

void Array::write(const void *from, size_t length, cudaStream_t stream) const
{
    CHECK(start + length + guard_bytes <= total);
    CHECK_OK(cudaMemsetAsync(memory, untouched, total, stream));
    if (length)
        CHECK_OK(cudaMemcpyAsync(data(), from, length, cudaMemcpyHostToDevice, stream));
}

static bool is_nan(const char *element, int type)
{
    uint32_t bits = 0;
    memcpy(&bits, element, size_of(type));
    if (type == FERRY_MOE_FP32)
        return (bits & 0x7fffffff) > 0x7f800000;
    return (bits & 0x7fff) > (type == FERRY_MOE_BF16 ? 0x7f80 : 0x7c00);
}

void Array::expect(const char *name, const void *wanted, size_t length, cudaStream_t stream,
                   int type) const
{
    Bytes found(total), image(total, untouched);
    CHECK_OK(cudaMemcpyAsync(found.data(), memory, total, cudaMemcpyDeviceToHost, stream));
    CHECK_OK(cudaStreamSynchronize(stream));
    std::copy_n((const char *)wanted, length, &image[start]);
    for (size_t i = start; type && i < start + length; i += size_of(type))
        if (is_nan(&found[i], type))
            memset(&found[i], 0xff, size_of(type));
    if (found == image)
        return;
    size_t at = std::mismatch(found.begin(), found.end(), image.begin()).first - found.begin();
    fprintf(stderr, "PE %d: byte %td of %s is %#x, not %#x\n", shmem_my_pe(),
            (ptrdiff_t)(at - start), name, (unsigned char)found[at], (unsigned char)image[at]);
    _Exit(EXIT_FAILURE);
}

Fixture::Fixture(shmem_team_t team, ferry_moe_shape_t shape, void *workspace, size_t bytes)
{
    CHECK_OK(ferry_moe_create(team, &shape, workspace, bytes, &moe));
    shape.row_type = shape.row_type ? shape.row_type : FERRY_MOE_BF16;
    shape.partial_type = shape.partial_type ? shape.partial_type : shape.row_type;
    shape.max_token_bytes = std::max(shape.max_token_bytes, shape.hidden * size_of(shape.row_type));
    world = {shape, shmem_team_my_pe(team), shmem_team_n_pes(team), {}, {}};
    for (int member = 0; member < world.members; member++) {
        int held = shape.experts / world.members + (member < shape.experts % world.members);
        world.holders.insert(world.holders.end(), held, member);
        world.nodes.push_back(ferry_moe_node(moe, member));
    }
    if (shape.placement)
        world.holders.assign(shape.placement, shape.placement + shape.experts);
    std::vector<int> local(ferry_moe_local_experts(moe, nullptr));
    ferry_moe_local_experts(moe, local.data());
    CHECK(local == world.local_experts());
}

Fixture::~Fixture()
{
    CHECK_OK(ferry_moe_destroy(moe));
}

ferry_moe_handle_t new_handle(const Fixture &fixture, int channel)
{
    ferry_moe_handle_t handle = nullptr;
    CHECK_OK(ferry_moe_handle_create(fixture.moe, channel, &handle));
    return handle;
}

cudaStream_t new_stream()
{
    cudaStream_t stream = nullptr;
    CHECK_OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

ferry_moe_shape_t shape_of(int mode, int max_tokens, int hidden, int experts, int topk)
{
    ferry_moe_shape_t shape = {};
    shape.size = sizeof(shape);
    shape.mode = mode;
    shape.max_tokens = max_tokens;
    shape.hidden = hidden;
    shape.experts = experts;
    shape.topk = topk;
    return shape;
}

Form plain_form(const World &world, int format)
{
    const ferry_moe_shape_t &shape = world.shape;
    size_t groups = (shape.hidden + FERRY_MOE_GROUP - 1) / FERRY_MOE_GROUP;
    Form form;
    form.format = format;
    form.payload_bytes = shape.hidden * (format == FERRY_MOE_OPAQUE ? size_of(shape.row_type) : 1);
    form.scale_bytes = format == FERRY_MOE_OPAQUE      ? 0
                       : format == FERRY_MOE_E4M3_FP32 ? 4 * groups
                                                       : groups;
    form.capacity = world.members * shape.max_tokens * shape.topk;
    form.output_type = shape.row_type;
    return form;
}

Form random_form(const World &world, uint64_t seed)
{
    Random common(seed), own(seed, 1 + world.me);
    Form form = plain_form(world, common.between(FERRY_MOE_OPAQUE, FERRY_MOE_E4M3_UE8M0));
    if (form.format == FERRY_MOE_OPAQUE && !common.one_in(3)) {
        int most = (int)world.shape.max_token_bytes, payload = common.between(1, most);
        form.payload_bytes = payload;
        form.scale_bytes = common.pick({most - payload, common.between(0, most - payload)});
    }
    form.weighted = !common.one_in(3);
    form.scale_layout = own.between(FERRY_MOE_SCALES_BY_ROW, FERRY_MOE_SCALES_BY_COLUMN);
    form.output_type = own.between(FERRY_MOE_BF16, FERRY_MOE_FP32);
    int locals = (int)world.local_experts().size();
    if (locals <= 4 && own.one_in(2)) {
        form.stride = form.capacity + own.between(1, 3);
        form.capacity = form.stride * locals;
    } else {
        form.alignment = own.pick({1, 3, 16});
        form.capacity += (locals + 1) * (form.alignment - 1);
    }
    return form;
}

Variant random_variant(const World &world, uint64_t seed)
{
    Random own(~seed, world.me);
    return {own.one_in(2), own.one_in(2), own.pick<size_t>({0, 0, 2, 16}),
            own.pick<size_t>({0, 0, 0, 4}), own.pick({0, 1, 2, 3})};
}

Trial::Trial(const World &in, const Form &formed, const Variant &how, cudaStream_t on)
    : world(in), form(formed), variant(how), stream(on), most_tokens(world.shape.max_tokens),
      token_stride(token_bytes(world, form) + variant.token_gap), count(4),
      ids(most_tokens * world.shape.topk * 8), weights(most_tokens * world.shape.topk * 4),
      tokens(most_tokens * token_stride, variant.skew), scales(most_tokens * form.scale_bytes),
      rows(form.capacity * form.payload_bytes, variant.skew), row_scales(scale_array_bytes(form)),
      row_weights(form.capacity * size_t{4}), origins(form.capacity * size_t{4}),
      counts(world.shape.experts * size_t{4}), offsets((world.shape.experts + 1) * size_t{4}),
      results((size_t)form.capacity * world.shape.hidden * size_of(world.shape.row_type),
              variant.skew),
      output(most_tokens * world.shape.hidden * size_of(form.output_type), variant.skew)
{
    point_at_arrays();
}

void Trial::point_at_arrays()
{
    dispatch.size = sizeof(dispatch);
    dispatch.id_type = variant.wide_ids ? FERRY_MOE_INT64 : 0;
    dispatch.device_count = variant.count_on_device ? count.data<int32_t>() : nullptr;
    dispatch.ids = ids.data();
    dispatch.weights = form.weighted ? weights.data<float>() : nullptr;
    dispatch.format = form.format;
    dispatch.tokens = tokens.data();
    dispatch.token_stride = variant.token_gap ? token_stride : 0;
    if (form.format == FERRY_MOE_OPAQUE) {
        bool usual = form.payload_bytes == plain_form(world).payload_bytes;
        dispatch.payload_bytes = usual ? 0 : form.payload_bytes;
        dispatch.scale_bytes = form.scale_bytes;
        dispatch.scales = scales.data();
    }
    dispatch.capacity = form.capacity;
    dispatch.stride = form.stride;
    dispatch.alignment = form.alignment == 1 ? 0 : form.alignment;
    dispatch.scale_layout = form.scale_layout;
    dispatch.rows = rows.data();
    dispatch.row_scales = row_scales.data();
    dispatch.row_weights = row_weights.data<float>();
    dispatch.origins = origins.data<int32_t>();
    dispatch.counts = counts.data<int32_t>();
    dispatch.offsets = offsets.data<int32_t>();
    dispatch.max_sms = combine.max_sms = variant.max_sms;

    combine.size = sizeof(combine);
    combine.rows = results.data();
    combine.weights = dispatch.weights;
    combine.output = output.data();
    combine.output_type = form.output_type == world.shape.row_type ? 0 : form.output_type;
}

void Trial::load(const Routing &next)
{
    routing = next;
    placing = place(world, routing, form, world.me);
    const Batch &batch = routing.batches[world.me];
    dispatch.count = variant.count_on_device ? world.shape.max_tokens : batch.count;
    count.write(&batch.count, 4, stream);
    std::vector<int32_t> narrow(batch.ids.begin(), batch.ids.end());
    if (variant.wide_ids)
        ids.write(batch.ids.data(), batch.ids.size() * 8, stream);
    else
        ids.write(narrow.data(), narrow.size() * 4, stream);
    weights.write(batch.weights.data(), batch.weights.size() * 4, stream);

    Bytes dense = tokens_of(world, routing, form, world.me), spaced(batch.count * token_stride);
    size_t bytes = token_bytes(world, form);
    for (size_t token = 0; token < (size_t)batch.count; token++)
        memcpy(&spaced[token * token_stride], &dense[token * bytes], bytes);
    tokens.write(spaced.data(), spaced.size(), stream);
    Bytes own_scales = scales_of(routing, form, world.me);
    scales.write(own_scales.data(), own_scales.size(), stream);
    Bytes own_results = expert_results(world, routing, placing);
    results.write(own_results.data(), own_results.size(), stream);
    for (const Array *array :
         {&rows, &row_scales, &row_weights, &origins, &counts, &offsets, &output})
        array->write(nullptr, 0, stream);
}

void Trial::clear_output() const
{
    output.write(nullptr, 0, stream);
}

void Trial::check_counts() const
{
    counts.expect("counts", placing.counts.data(), placing.counts.size() * 4, stream);
    offsets.expect("offsets", placing.offsets.data(), placing.offsets.size() * 4, stream);
}

void Trial::check_dispatch() const
{
    Delivery wanted = deliver(world, routing, form, placing);
    check_counts();
    origins.expect("origins", wanted.origins.data(), wanted.origins.size(), stream);
    row_weights.expect("row_weights", wanted.weights.data(), wanted.weights.size(), stream);
    row_scales.expect("row_scales", wanted.scales.data(), wanted.scales.size(), stream);
    rows.expect("rows", wanted.rows.data(), wanted.rows.size(), stream);
}

void Trial::check_combine(const std::vector<int> &dropped) const
{
    check_output(sums(world, routing, form, dropped));
}

void Trial::check_output(const Bytes &wanted) const
{
    output.expect("output", wanted.data(), wanted.size(), stream, form.output_type);
}

void Trial::check_no_rows() const
{
    rows.expect("rows", nullptr, 0, stream);
    origins.expect("origins", nullptr, 0, stream);
}

void Trial::check_all_nan() const
{
    check_output(
        Bytes(size_of(form.output_type) * world.shape.hidden * dispatch.count, (char)0xff));
}

void Trial::run(ferry_moe_handle_t handle, const Routing &next)
{
    load(next);
    CHECK_OK(ferry_moe_dispatch(handle, &dispatch, stream));
    CHECK_OK(ferry_moe_combine(handle, &combine, stream));
    check_dispatch();
    check_combine();
}
