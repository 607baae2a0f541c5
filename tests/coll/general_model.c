#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "general.h"
#include "narrow.h"

#define GAP 16 // bytes of poison, at least, around each array
#define POISON 0xa5

struct sample {
    shmemx_collective_t call;
    shmemx_collective_t given; // the copy that the library sees
    int rank, size;
    uint64_t seed, shared_random, own_random;
    size_t width;
    size_t most; // elements in a block
    bool is_uneven;
    char *arena;
    char *expected; // the arena afterwards
    size_t used;
    bool owns_arena;
    shmemx_block_t *dest, *source; // by member
};

size_t type_width(int type)
{
    static const size_t widths[] = {1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 1, 2, 2, 4, 8};
    return widths[type];
}

static double e4m3_value(uint8_t byte)
{
    int exponent = byte >> 3 & 15, fraction = byte & 7;
    double value = exponent ? ldexp(8 + fraction, exponent - 10) : ldexp(fraction, -9);
    if ((byte & 0x7f) == 0x7f)
        return NAN;
    return byte & 0x80 ? -value : value;
}

double real_value(int type, const void *element)
{
    union {
        uint8_t byte;
        uint16_t half;
        float single;
        double whole;
    } bits;
    memcpy(&bits, element, type_width(type));
    switch (type) {
    case SHMEMX_FLOAT8_E4M3:
        return e4m3_value(bits.byte);
    case SHMEMX_FLOAT8_E5M2:
        return narrow_decode(binary16, (uint16_t)(bits.byte << 8));
    case SHMEMX_FLOAT16:
        return narrow_decode(binary16, bits.half);
    case SHMEMX_BFLOAT16:
        return narrow_decode(bfloat16, bits.half);
    default:
        return type == SHMEMX_FLOAT32 ? bits.single : bits.whole;
    }
}

// narrow_encode, with its sign moved. To that, E4M3's highest exponent is beyond the range.
static uint8_t float8_encode(int type, double value)
{
    if (isnan(value))
        return 0x7f;
    double magnitude = fabs(value);
    int byte = type == SHMEMX_FLOAT8_E5M2 ? narrow_encode((struct narrow_format){2, 15}, magnitude)
               : magnitude < 256          ? narrow_encode((struct narrow_format){3, 7}, magnitude)
                                          : 0x70 + (int)rint(fmin(magnitude, 448) / 32);
    return (uint8_t)(signbit(value) ? byte | 0x80 : byte);
}

void real_store(int type, void *element, double value)
{
    if (type == SHMEMX_FLOAT64)
        memcpy(element, &value, sizeof(value));
    else if (type == SHMEMX_FLOAT32)
        memcpy(element, &(float){(float)value}, sizeof(float));
    else if (type_width(type) == 2)
        memcpy(element,
               &(uint16_t){narrow_encode(type == SHMEMX_FLOAT16 ? binary16 : bfloat16, value)}, 2);
    else
        *(uint8_t *)element = float8_encode(type, value);
}

static size_t draw(uint64_t *random, size_t below)
{
    return scramble(++*random) % below;
}

static bool is_real(int type)
{
    return type >= SHMEMX_FLOAT8_E4M3;
}

static bool reduces(const struct sample *sample)
{
    return sample->call.kind >= SHMEMX_ALLREDUCE;
}

// How many elements one member sends to another.
static size_t count_of(const struct sample *sample, int from, int to)
{
    int kind = sample->call.kind;
    if (!sample->is_uneven)
        return sample->most;
    int sender = kind == SHMEMX_REDUCE_SCATTER ? 0 : from;
    int receiver = kind == SHMEMX_ALLGATHER ? 0 : to;
    uint64_t random = scramble(sample->seed ^ (uint64_t)sender << 20 ^ (uint64_t)receiver << 40);
    size_t limits[] = {0, sample->most < 9 ? sample->most : 9, sample->most, sample->most};
    return draw(&random, limits[draw(&random, 4)] + 1);
}

// Reals are such that no order of combining them rounds: few members have any but the neutral one.
static double real_input(const struct sample *sample, int from, uint64_t place)
{
    uint64_t own = scramble(place + (uint64_t)from);
    bool is_chosen = (from + place % 1009) % (uint64_t)sample->size < 3;
    switch (sample->call.op) {
    case SHMEMX_PROD:
        return (is_chosen && own & 2 ? 2.0 : 1.0) * (own & 1 ? -1 : 1);
    case SHMEMX_MIN:
    case SHMEMX_MAX:
        return (double)(own % 15) - 7;
    case SHMEMX_AVG:
        return sample->width < 4 ? (double)(place % 4 + 1) : (double)(own % 1000);
    default:
        return is_chosen ? (double)(own % 3) - 1 : 0;
    }
}

static double scale_of(int member)
{
    return member % 2 ? 0.5 : -1;
}

// Contents repeat after this many elements, which is a prime. That keeps the model quick.
#define PERIOD 251

static uint64_t place_of(const struct sample *sample, int to, size_t index)
{
    int block = sample->call.kind == SHMEMX_SCATTER || sample->call.kind == SHMEMX_ALLTOALL ||
                        sample->call.kind == SHMEMX_REDUCE_SCATTER
                    ? to
                    : 0;
    return scramble(sample->seed + ((uint64_t)block << 32) + index);
}

// Integers are extended to 64 bits.
static uint64_t integer_input(const struct sample *sample, int from, uint64_t place)
{
    uint64_t bits = scramble(place + (uint64_t)from);
    int type = sample->call.type, unused = 64 - 8 * (int)sample->width;
    if (type == SHMEMX_BOOL)
        return (bits % (uint64_t)sample->size == 0) ^ (place & 1);
    bits = (sample->call.op == SHMEMX_PROD ? bits | 1 : bits) << unused;
    return type >= SHMEMX_INT8 ? (uint64_t)((int64_t)bits >> unused) : bits >> unused;
}

static void store_input(const struct sample *sample, char *element, int from, uint64_t place)
{
    if (reduces(sample) && is_real(sample->call.type))
        real_store(sample->call.type, element, real_input(sample, from, place));
    else
        memcpy(element, &(uint64_t){integer_input(sample, from, place)}, sample->width);
}

static uint64_t combine_integers(int type, int op, uint64_t a, uint64_t b)
{
    bool is_less = type >= SHMEMX_INT8 ? (int64_t)a < (int64_t)b : a < b;
    uint64_t sum = type == SHMEMX_BOOL ? a | b : a + b;
    uint64_t results[] = {sum, a * b, is_less ? a : b, is_less ? b : a, sum, a & b, a | b, a ^ b};
    return results[op];
}

static uint64_t integer_result(const struct sample *sample, uint64_t place)
{
    int type = sample->call.type, unused = 64 - 8 * (int)sample->width;
    uint64_t result = integer_input(sample, 0, place);
    for (int from = 1; from < sample->size; from++)
        result =
            combine_integers(type, sample->call.op, result, integer_input(sample, from, place));
    if (sample->call.op != SHMEMX_AVG)
        return result;
    result <<= unused;
    return type >= SHMEMX_INT8 ? (uint64_t)(((int64_t)result >> unused) / sample->size)
                               : (result >> unused) / (uint64_t)sample->size;
}

static double real_result(const struct sample *sample, uint64_t place)
{
    int op = sample->call.op;
    double result = 0;
    for (int from = 0; from < sample->size; from++) {
        double value =
            real_input(sample, from, place) * (op == SHMEMX_SCALED_SUM ? scale_of(from) : 1);
        result = !from               ? value
                 : op == SHMEMX_PROD ? result * value
                 : op == SHMEMX_MIN  ? fmin(result, value)
                 : op == SHMEMX_MAX  ? fmax(result, value)
                                     : result + value;
    }
    return op == SHMEMX_AVG ? result / sample->size : result;
}

static void store_output(const struct sample *sample, char *element, int from, uint64_t place)
{
    if (!reduces(sample))
        store_input(sample, element, from, place);
    else if (is_real(sample->call.type))
        real_store(sample->call.type, element, real_result(sample, place));
    else
        memcpy(element, &(uint64_t){integer_result(sample, place)}, sample->width);
}

static void fill(const struct sample *sample, char *data, size_t count, int from, int to,
                 void (*store)(const struct sample *, char *, int, uint64_t))
{
    for (size_t i = 0; i < count && i < PERIOD; i++)
        store(sample, data + i * sample->width, from, place_of(sample, to, i));
    for (size_t i = PERIOD; i < count; i += PERIOD)
        memcpy(data + i * sample->width, data,
               (count - i < PERIOD ? count - i : PERIOD) * sample->width);
}

static int draw_operator(uint64_t *random, int type)
{
    for (;;) {
        int op = (int)draw(random, SHMEMX_SCALED_SUM + 1);
        bool is_bitwise = op >= SHMEMX_AND && op <= SHMEMX_XOR;
        if (is_real(type) ? !is_bitwise
                          : op != SHMEMX_SCALED_SUM && (type != SHMEMX_BOOL || op != SHMEMX_AVG))
            return op;
    }
}

static bool dest_has_all(int kind)
{
    return kind == SHMEMX_ALLGATHER || kind == SHMEMX_GATHER || kind == SHMEMX_ALLTOALL;
}

static bool source_has_all(int kind)
{
    return kind == SHMEMX_SCATTER || kind == SHMEMX_ALLTOALL || kind == SHMEMX_REDUCE_SCATTER;
}

// Sizes are spread evenly over the powers of two, and often lie right beside one.
static void draw_arguments(struct sample *sample, size_t budget)
{
    uint64_t *random = &sample->shared_random;
    shmemx_collective_t *call = &sample->call;
    *call = (shmemx_collective_t){.size = sizeof(*call), .scale = scale_of(sample->rank)};
    call->kind = SHMEMX_BARRIER + (int)draw(random, SHMEMX_REDUCE_SCATTER);
    call->type = (int)draw(random, SHMEMX_FLOAT64 + 1);
    call->op = draw_operator(random, call->type);
    call->root = (int)draw(random, (size_t)sample->size);
    sample->width = type_width(call->type);
    bool has_all = dest_has_all(call->kind) || source_has_all(call->kind);
    sample->is_uneven = has_all && draw(random, 2);
    size_t limit = budget / sample->width / (has_all ? (size_t)sample->size : 1);
    size_t power = (size_t)1 << draw(random, 22);
    size_t most = draw(random, 2) ? power + draw(random, 3) - 1 : draw(random, 2 * power);
    sample->most = call->kind == SHMEMX_BARRIER ? 0 : most <= limit ? most : most % (limit + 1);
}

// Lays out one block, or one for each member: in a row, or else apart and backwards.
static void place_blocks(struct sample *sample, shmemx_block_t *blocks, int count, bool is_list,
                         uint64_t *random)
{
    size_t start = sample->used + GAP + draw(random, 9);
    sample->used = start;
    for (int i = 0; i < count; i++) {
        shmemx_block_t *block = &blocks[is_list ? count - 1 - i : i];
        block->data = is_list && !block->count ? NULL : sample->arena + sample->used;
        sample->used += block->count * sample->width + (is_list ? draw(random, 3) : 0);
    }
    // The next array then has the same offset on all members, if this one has.
    sample->used = start + (size_t)count * (sample->most * sample->width + 2);
}

static bool has_array(const struct sample *sample, int kind, int other_kind)
{
    return sample->rank == sample->call.root ||
           (sample->call.kind != kind && sample->call.kind != other_kind);
}

// Members choose their layouts together, or each by itself.
static void place_arrays(struct sample *sample, uint64_t *random)
{
    shmemx_collective_t *call = &sample->call;
    int kind = call->kind, rank = sample->rank;
    int n_dest = dest_has_all(kind) ? sample->size : 1;
    int n_source = source_has_all(kind) ? sample->size : 1;
    for (int i = 0; i < sample->size; i++) {
        sample->dest[i].count = count_of(sample, kind == SHMEMX_SCATTER ? call->root : i, rank);
        sample->source[i].count = count_of(sample, rank, kind == SHMEMX_GATHER ? call->root : i);
    }
    bool dest_is_list = dest_has_all(kind) && (!draw(random, 4) || sample->is_uneven);
    bool source_is_list = source_has_all(kind) && (!draw(random, 4) || sample->is_uneven);
    place_blocks(sample, sample->dest, n_dest, dest_is_list, random);
    place_blocks(sample, sample->source, n_source, source_is_list, random);
    bool has_dest = has_array(sample, SHMEMX_GATHER, SHMEMX_REDUCE);
    bool has_source = has_array(sample, SHMEMX_BROADCAST, SHMEMX_SCATTER);
    if (!draw(random, 3) && has_dest && has_source && kind != SHMEMX_ALLTOALL) {
        if (source_has_all(kind))
            sample->dest[0] = sample->source[rank];
        else
            sample->source[0] = sample->dest[n_dest > 1 ? rank : 0];
    }
    bool omits = draw(random, 2); // the arrays that it does not have
    call->count = dest_has_all(kind) ? sample->source[0].count : sample->dest[0].count;
    call->dest = dest_is_list || (omits && !has_dest) ? NULL : sample->dest[0].data;
    call->source = source_is_list || (omits && !has_source) ? NULL : sample->source[0].data;
    call->dest_blocks = dest_is_list ? sample->dest : NULL;
    call->source_blocks = source_is_list ? sample->source : NULL;
    sample->used += GAP;
}

static void fill_arrays(struct sample *sample)
{
    int kind = sample->call.kind, rank = sample->rank;
    memset(sample->arena, POISON, sample->used);
    int n_source = source_has_all(kind) ? sample->size : 1;
    for (int to = 0; to < n_source && has_array(sample, SHMEMX_BROADCAST, SHMEMX_SCATTER); to++)
        fill(sample, sample->source[to].data, sample->source[to].count, rank, to, store_input);
    sample->expected = malloc(sample->used);
    CHECK(sample->expected);
    memcpy(sample->expected, sample->arena, sample->used);
    int n_dest = dest_has_all(kind) ? sample->size : 1;
    for (int i = 0; i < n_dest && has_array(sample, SHMEMX_GATHER, SHMEMX_REDUCE); i++)
        if (sample->dest[i].count)
            fill(sample, sample->expected + ((char *)sample->dest[i].data - sample->arena),
                 sample->dest[i].count, dest_has_all(kind) ? i : sample->call.root, rank,
                 store_output);
}

struct sample *sample_make(shmem_team_t team, uint64_t seed, size_t budget, char *symmetric)
{
    int size = shmem_team_n_pes(team), rank = shmem_team_my_pe(team);
    struct sample *sample = malloc(sizeof(*sample));
    shmemx_block_t *lists = calloc(2 * (size_t)size, sizeof(*lists));
    CHECK(sample && lists);
    seed = scramble(seed);
    *sample = (struct sample){.rank = rank,
                              .size = size,
                              .seed = seed,
                              .shared_random = seed,
                              .own_random = scramble(seed + (uint64_t)rank),
                              .dest = lists,
                              .source = lists + size};
    draw_arguments(sample, budget);
    uint64_t *random =
        draw(&sample->shared_random, 3) ? &sample->shared_random : &sample->own_random;
    size_t bytes = 2 * (budget + 2 * (size_t)size) + 8 * GAP;
    CHECK(bytes <= ARENA_BYTES);
    sample->owns_arena = draw(random, 3) || !symmetric;
    sample->arena = sample->owns_arena ? malloc(bytes) : symmetric;
    CHECK(sample->arena);
    place_arrays(sample, random);
    fill_arrays(sample);
    sample->given = sample->call;
    return sample;
}

const shmemx_collective_t *sample_call(const struct sample *sample)
{
    return &sample->given;
}

void sample_forget_call(struct sample *sample)
{
    memset(&sample->given, POISON, sizeof(sample->given));
    memset(sample->dest, POISON, 2 * (size_t)sample->size * sizeof(*sample->dest));
}

void sample_check(struct sample *sample)
{
    if (memcmp(sample->arena, sample->expected, sample->used) != 0) {
        size_t at = 0;
        while (sample->arena[at] == sample->expected[at])
            at++;
        fprintf(stderr,
                "member %d of %d, kind %d, type %d, op %d, root %d, up to %zu elements%s%s: byte "
                "%zu of %zu is %#x, not %#x\n",
                sample->rank, sample->size, sample->call.kind, sample->call.type, sample->call.op,
                sample->call.root, sample->most, sample->is_uneven ? ", uneven" : "",
                sample->owns_arena ? "" : ", symmetric", at, sample->used,
                (uint8_t)sample->arena[at], (uint8_t)sample->expected[at]);
        CHECK(!"the arrays are as the model has them");
    }
    sample_free(sample);
}

void sample_free(struct sample *sample)
{
    if (sample->owns_arena)
        free(sample->arena);
    free(sample->expected);
    free(sample->dest);
    free(sample);
}
