#include "shape.h"

#include <stdlib.h>
#include <sys/param.h>

#include "error.h"

#define MAX_ELEMENTS (1 << 24) // hidden, and experts
#define MAX_TOKEN_BYTES (1 << 27)
#define MAX_INDEX (1 << 30)
#define MAX_CHANNELS 16
#define DEFAULT_CHANNELS 2
#define DEFAULT_BUFFER_BYTES ((size_t)256 << 20)
// A decode combine stages up to this many times the rows of an even routing.
#define OUTBOX_SHARES 4

size_t type_size(int type)
{
    return type == FERRY_MOE_FP32 ? 4 : type == FERRY_MOE_BF16 || type == FERRY_MOE_FP16 ? 2 : 0;
}

struct record_format record_format(const struct layout *layout, size_t payload, size_t scales)
{
    size_t scales_at = round_up(payload, 16), header_at = scales_at + round_up(scales, 16);
    return (struct record_format){(uint32_t)payload, (uint32_t)scales, (uint32_t)scales_at,
                                  (uint32_t)header_at,
                                  (uint32_t)(header_at + layout->topk * sizeof(struct entry))};
}

struct record_format quantised_format(const struct layout *layout, int format)
{
    size_t groups = round_up(layout->hidden, FERRY_MOE_GROUP) / FERRY_MOE_GROUP;
    return record_format(layout, layout->hidden,
                         format == FERRY_MOE_E4M3_FP32 ? groups * sizeof(float) : groups);
}

static bool is_within(const char *name, int value, int least, int most)
{
    return (value >= least && value <= most) ||
           !fail(FERRY_MOE_INVALID, "%s is %d, and must be %d to %d", name, value, least, most);
}

static int check_fields(const ferry_moe_shape_t *shape, int members)
{
    if (!is_within("the number of members", members, 1, MAX_ELEMENTS) ||
        !is_within("mode", shape->mode, FERRY_MOE_DECODE, FERRY_MOE_PREFILL) ||
        !is_within("hidden", shape->hidden, 1, MAX_ELEMENTS) ||
        !is_within("experts", shape->experts, 1, MAX_ELEMENTS) ||
        !is_within("topk", shape->topk, 1, FERRY_MOE_MAX_TOPK) ||
        !is_within("max_tokens", shape->max_tokens, 0, MAX_INDEX / members / shape->topk) ||
        !is_within("channels", shape->channels, 1, MAX_CHANNELS))
        return FERRY_MOE_INVALID;
    if (!type_size(shape->row_type) || !type_size(shape->partial_type))
        return fail(FERRY_MOE_INVALID, "row_type and partial_type must be bf16, fp16 or fp32");
    if (shape->max_token_bytes > MAX_TOKEN_BYTES)
        return fail(FERRY_MOE_INVALID, "max_token_bytes is %zu, and must be at most %d",
                    shape->max_token_bytes, MAX_TOKEN_BYTES);
    for (int expert = 0; shape->placement && expert < shape->experts; expert++)
        if (shape->placement[expert] < 0 || shape->placement[expert] >= members)
            return fail(FERRY_MOE_INVALID, "placement[%d] is %d, which is no member (0..%d)",
                        expert, shape->placement[expert], members - 1);
    return FERRY_MOE_SUCCESS;
}

static int member_of_expert(const ferry_moe_shape_t *shape, int members, int expert)
{
    if (shape->placement)
        return shape->placement[expert];
    int fewer = shape->experts / members, fuller = shape->experts % members;
    return expert < fuller * (fewer + 1) ? expert / (fewer + 1) : (expert - fuller) / fewer;
}

// `held` is a zeroed count for each member.
static int assign_slots(const ferry_moe_shape_t *given, int32_t *held, struct shape *shape)
{
    struct layout *layout = &shape->layout;
    for (int expert = 0; expert < given->experts; expert++) {
        shape->expert_slots[expert] = held[member_of_expert(given, layout->members, expert)]++;
        layout->max_local = MAX(layout->max_local, shape->expert_slots[expert] + 1);
    }
    if (!is_within("the most experts on a member", layout->max_local, 1,
                   MAX_INDEX / 4 / layout->members))
        return FERRY_MOE_INVALID;
    layout->ids_are_slots = true;
    for (int expert = 0; expert < given->experts; expert++) {
        shape->expert_slots[expert] +=
            member_of_expert(given, layout->members, expert) * layout->max_local;
        layout->ids_are_slots &= shape->expert_slots[expert] == expert;
    }
    return FERRY_MOE_SUCCESS;
}

// Wherever a token's bytes are split between payload and scales, each part is padded.
static size_t largest_record(const struct layout *layout)
{
    return MAX(record_format(layout, layout->max_token_bytes, 1).bytes,
               quantised_format(layout, FERRY_MOE_E4M3_FP32).bytes);
}

// Enlarges the boxes, which so far hold only arrivals. A dispatch's outbox has a copy of a record
// for each member that it goes to.
static void size_decode_buffers(struct layout *layout)
{
    size_t batch = round_up(layout->max_tokens * largest_record(layout), 32);
    size_t rows = (size_t)layout->max_tokens * layout->topk;
    layout->message_bytes += batch;
    layout->inbox_bytes =
        round_up(MAX(layout->members * layout->message_bytes, rows * layout->row_bytes), 256);
    if (layout->members == 1)
        return;
    layout->outbox_rows = (int32_t)(rows * MIN(layout->members, OUTBOX_SHARES));
    size_t messages = layout->outbox_bytes + MIN(layout->members, layout->topk) * batch;
    layout->outbox_bytes =
        round_up(MAX(messages, (size_t)layout->outbox_rows * layout->row_bytes), 256);
}

// However the members lie on nodes, a stripe's buffer has at most `members` boxes and twice as many
// sums.
static void size_prefill_buffers(struct layout *layout, size_t budget)
{
    size_t request = record_format(layout, 0, 0).bytes + 2 * (size_t)layout->partial_pitch;
    size_t one_token = MAX(largest_record(layout), request) * layout->members * STRIPE_DEPTH;
    size_t useful = one_token * MIN(layout->max_tokens, MAX_STRIPES * MAX_CHUNK);
    layout->buffer_bytes = MAX(one_token, MIN(useful, budget ? budget : DEFAULT_BUFFER_BYTES));
}

static void lay_out(const ferry_moe_shape_t *given, struct layout *layout)
{
    size_t members = layout->members, flags = members * sizeof(uint64_t), used = 0;
    bool decode = layout->mode == FERRY_MOE_DECODE;
    layout->row_bytes = layout->hidden * type_size(layout->row_type);
    layout->partial_pitch = round_up(layout->hidden * type_size(layout->partial_type), 16);
    if (layout->partial_type == FERRY_MOE_FP16)
        layout->partial_pitch += sizeof(struct partial_scale);
    layout->max_token_bytes = MAX(given->max_token_bytes, layout->row_bytes);
    layout->arrival_bytes =
        round_up(sizeof(struct arrival) + layout->max_local * sizeof(struct slot_choices), 32);
    layout->message_bytes = layout->arrival_bytes;
    layout->inbox_bytes = layout->outbox_bytes = round_up(members * layout->arrival_bytes, 256);
    if (decode)
        size_decode_buffers(layout);
    else
        size_prefill_buffers(layout, given->buffer_bytes);
    carve(&used, 2 * flags);
    layout->start_flags = carve(&used, decode ? 0 : flags);
    layout->stripe_flags =
        carve(&used, decode ? 0 : flags * MAX_STRIPES * STRIPE_DEPTH * STRIPE_FLAGS);
    layout->inboxes = carve(&used, 2 * (layout->inbox_bytes + layout->outbox_bytes));
    layout->buffers = carve(&used, layout->buffer_bytes);
    layout->channel_bytes = used;
}

static int derive(const ferry_moe_shape_t *given, int members, struct shape *shape)
{
    *shape = (struct shape){.layout = {.mode = given->mode,
                                       .members = members,
                                       .max_tokens = given->max_tokens,
                                       .hidden = given->hidden,
                                       .experts = given->experts,
                                       .topk = given->topk,
                                       .row_type = given->row_type,
                                       .partial_type = given->partial_type},
                            .channels = given->channels,
                            .expert_slots = calloc(given->experts, sizeof(int32_t))};
    int32_t *held = calloc(members, sizeof(int32_t));
    int result = held && shape->expert_slots ? assign_slots(given, held, shape)
                                             : fail(FERRY_MOE_NO_MEMORY, "out of host memory");
    free(held);
    if (result) {
        free(shape->expert_slots);
        shape->expert_slots = NULL;
        return result;
    }
    lay_out(given, &shape->layout);
    shape->workspace_bytes = shape->channels * shape->layout.channel_bytes;
    return FERRY_MOE_SUCCESS;
}

int shape_read(const ferry_moe_shape_t *given, int members, struct shape *shape)
{
    ferry_moe_shape_t full;
    if (read_versioned(&full, sizeof(full), given, "ferry_moe_shape_t"))
        return FERRY_MOE_INVALID;
    if (!full.channels)
        full.channels = DEFAULT_CHANNELS;
    if (!full.row_type)
        full.row_type = FERRY_MOE_BF16;
    if (!full.partial_type)
        full.partial_type = full.row_type;
    return check_fields(&full, members) ? FERRY_MOE_INVALID : derive(&full, members, shape);
}

static uint64_t mix(uint64_t digest, uint64_t value)
{
    digest = (digest ^ value) * 0x9e3779b97f4a7c15u;
    return digest ^ digest >> 32;
}

uint64_t shape_digest(const struct shape *shape)
{
    const struct layout *layout = &shape->layout;
    uint64_t fields[] = {
        layout->mode,         layout->max_tokens, layout->hidden,       layout->experts,
        layout->topk,         layout->row_type,   layout->partial_type, layout->max_token_bytes,
        layout->buffer_bytes, shape->channels};
    uint64_t digest = 1;
    for (size_t i = 0; i < sizeof(fields) / sizeof(*fields); i++)
        digest = mix(digest, fields[i]);
    for (int expert = 0; expert < layout->experts; expert++)
        digest = mix(digest, shape->expert_slots[expert]);
    return digest;
}

int ferry_moe_workspace_size(const ferry_moe_shape_t *shape, int members, size_t *bytes)
{
    enter_call(__func__);
    if (!bytes)
        return fail(FERRY_MOE_INVALID, "the pointer for the size is NULL");
    struct shape derived = {0};
    int result = shape_read(shape, members, &derived);
    if (!result)
        *bytes = derived.workspace_bytes;
    free(derived.expert_slots);
    return result;
}
