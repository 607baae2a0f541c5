#include "arguments.h"

// An array of elements of `width` bytes, which may be NULL unless it is `needed`.
static bool is_array(const char *name, const void *array, size_t width, bool needed)
{
    if (!array && needed)
        return !fail(FERRY_MOE_INVALID, "%s is NULL", name);
    if ((uintptr_t)array % width)
        return !fail(FERRY_MOE_INVALID, "%s is not aligned to %zu bytes", name, width);
    return true;
}

static bool is_natural(const char *name, int value)
{
    return value >= 0 ||
           !fail(FERRY_MOE_INVALID, "%s is %d, and must not be negative", name, value);
}

static int read_routing(const struct ferry_moe_handle *handle, struct exchange *exchange)
{
    ferry_moe_dispatch_args_t *args = &exchange->dispatch;
    if (args->reuse) {
        args->count = handle->count;
        return handle->routed ? FERRY_MOE_SUCCESS
                              : fail(FERRY_MOE_INVALID, "the handle has no routing to reuse");
    }
    if (args->count > exchange->layout.max_tokens)
        return fail(FERRY_MOE_TOO_MANY_TOKENS, "count is %d, but the shape's max_tokens is %d",
                    args->count, exchange->layout.max_tokens);
    if (args->id_type && args->id_type != FERRY_MOE_INT32 && args->id_type != FERRY_MOE_INT64)
        return fail(FERRY_MOE_INVALID, "id_type must be int32 or int64");
    bool valid = is_natural("count", args->count) &&
                 is_array("device_count", args->device_count, sizeof(int32_t), false) &&
                 is_array("ids", args->ids, args->id_type == FERRY_MOE_INT64 ? 8 : 4, args->count);
    return valid ? FERRY_MOE_SUCCESS : FERRY_MOE_INVALID;
}

static int read_format(struct exchange *exchange)
{
    const struct layout *layout = &exchange->layout;
    const ferry_moe_dispatch_args_t *args = &exchange->dispatch;
    if (args->format == FERRY_MOE_OPAQUE) {
        size_t payload = args->payload_bytes ? args->payload_bytes : layout->row_bytes;
        if (payload > layout->max_token_bytes ||
            args->scale_bytes > layout->max_token_bytes - payload)
            return fail(FERRY_MOE_INVALID,
                        "a token has %zu bytes and %zu of scales, but the shape allows %u in all; "
                        "raise max_token_bytes",
                        payload, args->scale_bytes, layout->max_token_bytes);
        exchange->record = record_format(layout, payload, args->scale_bytes);
        return FERRY_MOE_SUCCESS;
    }
    if (args->format != FERRY_MOE_E4M3_FP32 && args->format != FERRY_MOE_E4M3_UE8M0)
        return fail(FERRY_MOE_INVALID, "%d is not a format", args->format);
    if (args->payload_bytes || args->scale_bytes || args->scales)
        return fail(FERRY_MOE_INVALID,
                    "only opaque tokens take payload_bytes, scale_bytes or scales");
    exchange->record = quantised_format(layout, args->format);
    return FERRY_MOE_SUCCESS;
}

static int read_tokens(struct exchange *exchange)
{
    ferry_moe_dispatch_args_t *args = &exchange->dispatch;
    size_t width = args->format == FERRY_MOE_OPAQUE ? 1 : sizeof(uint16_t);
    size_t bytes = width * exchange->record.payload_bytes;
    if (!args->token_stride)
        args->token_stride = bytes;
    if (args->token_stride < bytes || args->token_stride % width)
        return fail(FERRY_MOE_INVALID,
                    "token_stride is %zu, which does not suit tokens of %zu bytes",
                    args->token_stride, bytes);
    bool valid = is_array("tokens", args->tokens, width, args->count) &&
                 is_array("scales", args->scales, 1, args->count && args->scale_bytes) &&
                 is_array("weights", args->weights, sizeof(float), false);
    return valid ? FERRY_MOE_SUCCESS : FERRY_MOE_INVALID;
}

static int read_rows(struct exchange *exchange)
{
    const ferry_moe_dispatch_args_t *args = &exchange->dispatch;
    bool by_column = args->scale_layout == FERRY_MOE_SCALES_BY_COLUMN;
    if (!by_column && args->scale_layout != FERRY_MOE_SCALES_BY_ROW)
        return fail(FERRY_MOE_INVALID, "%d is not a scale layout", args->scale_layout);
    if (!is_natural("capacity", args->capacity) || !is_natural("stride", args->stride))
        return FERRY_MOE_INVALID;
    if (args->stride % args->alignment)
        return fail(FERRY_MOE_INVALID, "the stride %d is not a multiple of the alignment %d",
                    args->stride, args->alignment);
    if ((int64_t)args->stride * exchange->team.local_experts > args->capacity)
        return fail(FERRY_MOE_INVALID,
                    "%d experts at a stride of %d exceed the capacity of %d rows",
                    exchange->team.local_experts, args->stride, args->capacity);
    bool valid = is_array("rows", args->rows, 1, args->capacity) &&
                 is_array("row_scales", args->row_scales, by_column ? 4 : 1,
                          args->capacity && exchange->record.scale_bytes) &&
                 is_array("row_weights", args->row_weights, sizeof(float), false) &&
                 is_array("origins", args->origins, sizeof(int32_t), false);
    return valid ? FERRY_MOE_SUCCESS : FERRY_MOE_INVALID;
}

int read_dispatch(const struct ferry_moe_handle *handle, const ferry_moe_dispatch_args_t *given,
                  struct exchange *exchange)
{
    ferry_moe_dispatch_args_t *args = &exchange->dispatch;
    if (read_versioned(args, sizeof(*args), given, "ferry_moe_dispatch_args_t") ||
        !is_natural("alignment", args->alignment) || !is_natural("max_sms", args->max_sms) ||
        !is_array("counts", args->counts, sizeof(int32_t), false) ||
        !is_array("offsets", args->offsets, sizeof(int32_t), false))
        return FERRY_MOE_INVALID;
    if (args->reserved)
        return fail(FERRY_MOE_INVALID, "the field `reserved` must be 0");
    if (!args->alignment)
        args->alignment = 1;
    int result = read_routing(handle, exchange);
    if (exchange->operation == COUNT) {
        args->format = FERRY_MOE_OPAQUE;
        args->stride = 0;
        args->capacity = INT32_MAX;
        return result;
    }
    result = result ? result : read_format(exchange);
    result = result ? result : read_tokens(exchange);
    return result ? result : read_rows(exchange);
}

int read_combine(const struct ferry_moe_handle *handle, const ferry_moe_combine_args_t *given,
                 struct exchange *exchange)
{
    ferry_moe_combine_args_t *args = &exchange->combine;
    if (read_versioned(args, sizeof(*args), given, "ferry_moe_combine_args_t"))
        return FERRY_MOE_INVALID;
    if (!handle->dispatched)
        return fail(FERRY_MOE_INVALID, "the handle has not been through a dispatch");
    if (args->reserved)
        return fail(FERRY_MOE_INVALID, "the field `reserved` must be 0");
    if (!args->output_type)
        args->output_type = exchange->layout.row_type;
    if (!type_size(args->output_type))
        return fail(FERRY_MOE_INVALID, "output_type must be bf16, fp16 or fp32");
    exchange->record = record_format(&exchange->layout, 0, 0);
    exchange->dispatch.count = handle->count;
    exchange->dispatch.capacity = handle->capacity;
    bool valid =
        is_natural("max_sms", args->max_sms) &&
        is_array("rows", args->rows, type_size(exchange->layout.row_type), handle->capacity) &&
        is_array("weights", args->weights, sizeof(float), false) &&
        is_array("output", args->output, type_size(args->output_type), handle->count);
    return valid ? FERRY_MOE_SUCCESS : FERRY_MOE_INVALID;
}
