#include "coll/normal_form.h"

#include <stdint.h>

#include "ferry/collective_shape.h"

// The struct's first version ends with `symmetric`.
#define LEAST_SIZE (offsetof(shmemx_collective_t, symmetric) + sizeof(int32_t))
// Larger than any version will be.
#define MOST_SIZE 4096

enum array_trait {
    ONE_BLOCK = 1,
    ALL_BLOCKS = 2,
    ROOT_ONLY = 4
};

#define NAMED(name, ...) [name] = {#name, __VA_ARGS__}

static const struct {
    const char *name;
    unsigned dest, source;
} kinds[] = {NAMED(SHMEMX_BARRIER, 0, 0),
             NAMED(SHMEMX_BROADCAST, ONE_BLOCK, ONE_BLOCK | ROOT_ONLY),
             NAMED(SHMEMX_ALLGATHER, ALL_BLOCKS, ONE_BLOCK),
             NAMED(SHMEMX_GATHER, ALL_BLOCKS | ROOT_ONLY, ONE_BLOCK),
             NAMED(SHMEMX_SCATTER, ONE_BLOCK, ALL_BLOCKS | ROOT_ONLY),
             NAMED(SHMEMX_ALLTOALL, ALL_BLOCKS, ALL_BLOCKS),
             NAMED(SHMEMX_ALLREDUCE, ONE_BLOCK, ONE_BLOCK),
             NAMED(SHMEMX_REDUCE, ONE_BLOCK | ROOT_ONLY, ONE_BLOCK),
             NAMED(SHMEMX_REDUCE_SCATTER, ONE_BLOCK, ALL_BLOCKS)};

enum type_class {
    INTEGER = 1,
    BOOLEAN = 2,
    REAL = 4,
    ANY = INTEGER | BOOLEAN | REAL
};

static const struct {
    const char *name;
    unsigned width;
    enum type_class class;
} types[] = {NAMED(SHMEMX_UINT8, 1, INTEGER),    NAMED(SHMEMX_UINT16, 2, INTEGER),
             NAMED(SHMEMX_UINT32, 4, INTEGER),   NAMED(SHMEMX_UINT64, 8, INTEGER),
             NAMED(SHMEMX_INT8, 1, INTEGER),     NAMED(SHMEMX_INT16, 2, INTEGER),
             NAMED(SHMEMX_INT32, 4, INTEGER),    NAMED(SHMEMX_INT64, 8, INTEGER),
             NAMED(SHMEMX_BOOL, 1, BOOLEAN),     NAMED(SHMEMX_FLOAT8_E4M3, 1, REAL),
             NAMED(SHMEMX_FLOAT8_E5M2, 1, REAL), NAMED(SHMEMX_FLOAT16, 2, REAL),
             NAMED(SHMEMX_BFLOAT16, 2, REAL),    NAMED(SHMEMX_FLOAT32, 4, REAL),
             NAMED(SHMEMX_FLOAT64, 8, REAL)};

static const struct {
    const char *name;
    unsigned classes;
} operators[] = {NAMED(SHMEMX_SUM, ANY),
                 NAMED(SHMEMX_PROD, ANY),
                 NAMED(SHMEMX_MIN, ANY),
                 NAMED(SHMEMX_MAX, ANY),
                 NAMED(SHMEMX_AVG, INTEGER | REAL),
                 NAMED(SHMEMX_AND, INTEGER | BOOLEAN),
                 NAMED(SHMEMX_OR, INTEGER | BOOLEAN),
                 NAMED(SHMEMX_XOR, INTEGER | BOOLEAN),
                 NAMED(SHMEMX_SCALED_SUM, REAL)};

#define IS_IN(table, index) ((unsigned)(index) < COUNT_OF(table) && (table)[index].name)

const char *collective_kind_name(int kind)
{
    return IS_IN(kinds, kind) ? kinds[kind].name : "unknown";
}

const char *collective_type_name(int type)
{
    return IS_IN(types, type) ? types[type].name : "unknown";
}

const char *collective_operator_name(int op)
{
    return IS_IN(operators, op) ? operators[op].name : "unknown";
}

// A newer program's struct will do, as long as it leaves the fields that it adds at zero.
static enum status check_size(const char *call, const shmemx_collective_t *what)
{
    if (!what)
        return status_fail(STATUS_INVALID, call, "the shmemx_collective_t is NULL");
    if (what->size < LEAST_SIZE || what->size > MOST_SIZE)
        return status_fail(STATUS_INVALID, call,
                           "`size` is %zu; set it to sizeof(shmemx_collective_t)", what->size);
    for (size_t at = sizeof(*what); at < what->size; at++)
        if (((const char *)what)[at])
            return status_fail(STATUS_INVALID, call,
                               "the shmemx_collective_t sets a field at byte %zu, which this "
                               "library does not have; zero the struct first, or use a newer Ferry",
                               at);
    return STATUS_OK;
}

static enum status check_operator(const char *call, const shmemx_collective_t *what)
{
    if (!IS_IN(operators, what->op))
        return status_fail(STATUS_INVALID, call,
                           "`op` is %d; pass a shmemx_operator, such as SHMEMX_SUM", what->op);
    if (!(operators[what->op].classes & types[what->type].class))
        return status_fail(STATUS_INVALID, call,
                           "there is no %s of %s; choose another operator, or convert the data",
                           operators[what->op].name, types[what->type].name);
    return STATUS_OK;
}

static enum status check_scalars(const char *call, const shmemx_collective_t *what, int size,
                                 struct collective *checked)
{
    if (!IS_IN(types, what->type))
        return status_fail(STATUS_INVALID, call,
                           "`type` is %d; pass a shmemx_type, such as SHMEMX_FLOAT32", what->type);
    checked->type = what->type;
    if ((kinds[what->kind].dest | kinds[what->kind].source) & ROOT_ONLY) {
        if ((unsigned)what->root >= (unsigned)size)
            return status_fail(STATUS_INVALID, call,
                               "root %d is out of range (0..%d); it counts within the team, not "
                               "the whole job",
                               what->root, size - 1);
        checked->root = what->root;
    }
    if (!collective_reduces(checked))
        return STATUS_OK;
    checked->op = what->op;
    return check_operator(call, what);
}

// Whether `count` elements of `width` bytes can lie at `data`.
static bool can_exist(const void *data, size_t count, size_t width)
{
    size_t bytes;
    return !count || (data && !__builtin_mul_overflow(count, width, &bytes) &&
                      bytes <= PTRDIFF_MAX && bytes <= UINTPTR_MAX - (uintptr_t)data);
}

COLD static enum status refuse_range(const char *call, const char *what, const char *name,
                                     const void *data, size_t count)
{
    if (!data)
        return status_fail(STATUS_INVALID, call, "%s%s is NULL, but has %zu elements", what, name,
                           count);
    return status_fail(STATUS_INVALID, call,
                       "%s%s has %zu elements, more than memory can hold; is the count negative?",
                       what, name, count);
}

static enum status check_list(const char *call, const char *name, const shmemx_block_t *list,
                              struct array *array)
{
    bool is_plain = true;
    for (int i = 0; i < array->blocks; i++) {
        if (!can_exist(list[i].data, list[i].count, array->width))
            return refuse_range(call, "a block of ", name, list[i].data, list[i].count);
        uintptr_t in_a_row = (uintptr_t)list[0].data + i * list[0].count * array->width;
        is_plain &= list[i].count == list[0].count && (uintptr_t)list[i].data == in_a_row;
    }
    array->list = is_plain ? NULL : list;
    array->data = is_plain ? list[0].data : NULL;
    array->length = is_plain ? list[0].count * array->width : 0;
    return STATUS_OK;
}

// An array as the caller gave it.
struct given {
    const char *name;
    unsigned traits;
    const void *data;
    const shmemx_block_t *list;
};

ALWAYS_INLINE enum status check_array(const char *call, const shmemx_collective_t *what,
                                      struct given given, int rank, int size, struct array *array)
{
    array->width = types[what->type].width;
    if (given.list && !(given.traits & ALL_BLOCKS))
        return status_fail(STATUS_INVALID, call,
                           "the %s of %s has a single block, so it cannot be a list; pass `%s`",
                           given.name, kinds[what->kind].name, given.name);
    if (given.traits & ROOT_ONLY && rank != what->root)
        return STATUS_OK;
    array->blocks = given.traits & ALL_BLOCKS ? size : 1;
    if (given.list && given.data)
        return status_fail(STATUS_INVALID, call, "both `%s` and `%s_blocks` are set; pass only one",
                           given.name, given.name);
    if (given.list)
        return check_list(call, given.name, given.list, array);
    if (!can_exist(given.data, what->count, array->width * array->blocks))
        return refuse_range(call, "", given.name, given.data, what->count);
    array->data = (char *)given.data;
    array->length = what->count * array->width;
    return STATUS_OK;
}

static bool overlap(struct block a, struct block b)
{
    return ferry_overlaps((uintptr_t)a.data, a.length, (uintptr_t)b.data, b.length);
}

// The smallest range that holds every block. `*ascends` says that each lies after the one before.
static struct block bounds_of(const struct array *array, bool *ascends)
{
    *ascends = true;
    if (!array->list)
        return (struct block){array->data, array->blocks * array->length};
    char *first = NULL;
    uintptr_t end = 0;
    for (int i = 0; i < array->blocks; i++) {
        struct block block = array_block(array, i);
        if (!block.length)
            continue;
        *ascends &= (uintptr_t)block.data >= end;
        if (!first || (uintptr_t)block.data < (uintptr_t)first)
            first = block.data;
        end = max_size(end, (uintptr_t)block.data + block.length);
    }
    return (struct block){first, end - (uintptr_t)first};
}

static enum status check_dest_is_apart(const char *call, const struct array *dest)
{
    for (int i = 1; i < dest->blocks; i++)
        for (int j = 0; j < i; j++)
            if (overlap(array_block(dest, i), array_block(dest, j)))
                return status_fail(STATUS_INVALID, call,
                                   "blocks %d and %d of dest overlap; they must be apart", j, i);
    return STATUS_OK;
}

static enum status check_against_source(const char *call, const struct collective *collective,
                                        int rank, int index)
{
    const struct array *source = &collective->source;
    struct block to = array_block(&collective->dest, index);
    for (int i = 0; i < source->blocks; i++) {
        struct block from = array_block(source, i);
        bool are_own =
            (collective->dest.blocks == 1 || index == rank) && (source->blocks == 1 || i == rank);
        if (overlap(to, from) && !(are_own && to.data == from.data))
            return status_fail(STATUS_INVALID, call,
                               "dest (%p, %zu bytes) overlaps source (%p, %zu bytes); they must be "
                               "apart, except that this PE's own block may be the same in both",
                               (void *)to.data, to.length, (void *)from.data, from.length);
    }
    return STATUS_OK;
}

static enum status check_overlaps(const char *call, const struct collective *collective, int rank)
{
    bool ascends;
    struct block source = bounds_of(&collective->source, &ascends);
    struct block dest = bounds_of(&collective->dest, &ascends);
    enum status status = ascends ? STATUS_OK : check_dest_is_apart(call, &collective->dest);
    if (!overlap(dest, source))
        return status;
    for (int i = 0; !status && i < collective->dest.blocks; i++)
        if (overlap(array_block(&collective->dest, i), source))
            status = check_against_source(call, collective, rank, i);
    return status;
}

static enum status check_arrays(const char *call, const shmemx_collective_t *what, int rank,
                                int size, struct collective *checked)
{
    struct given dest = {"dest", kinds[what->kind].dest, what->dest, what->dest_blocks};
    struct given source = {"source", kinds[what->kind].source, what->source, what->source_blocks};
    enum status status = check_array(call, what, dest, rank, size, &checked->dest);
    if (!status)
        status = check_array(call, what, source, rank, size, &checked->source);
    if (status)
        return status;
    size_t taken = array_block(&checked->dest, rank).length;
    size_t given = array_block(&checked->source, rank).length;
    if (checked->dest.blocks && checked->source.blocks && taken != given)
        return status_fail(STATUS_INVALID, call,
                           "this PE's own block has %zu elements in source, but %zu in dest; the "
                           "counts must be the same",
                           given / checked->dest.width, taken / checked->dest.width);
    return check_overlaps(call, checked, rank);
}

enum status collective_check(const char *call, const shmemx_collective_t *what, int rank, int size,
                             struct collective *checked)
{
    enum status status = check_size(call, what);
    if (status)
        return status;
    if (!IS_IN(kinds, what->kind))
        return status_fail(STATUS_INVALID, call,
                           "`kind` is %d; pass a shmemx_collective_kind, such as SHMEMX_ALLREDUCE",
                           what->kind);
    *checked = (struct collective){.kind = what->kind,
                                   .root = -1,
                                   .dest.width = 1,
                                   .source.width = 1,
                                   .scale = what->scale,
                                   .symmetric = what->symmetric != 0};
    if (what->kind == SHMEMX_BARRIER)
        return STATUS_OK;
    status = check_scalars(call, what, size, checked);
    return status ? status : check_arrays(call, what, rank, size, checked);
}
