// Checks reductions and scans.
#include <algorithm>
#include <cmath>
#include <type_traits>

#include <shmemx.h>

#include "trial.cuh"

// Elements, as the model sees them: integers sign-extended to 64 bits, and the rest as doubles.
struct Type {
    const char *name;
    unsigned width;
    ferry_number number;
    double (*read)(const void *);
    void (*write)(void *, double);

    bool is_integer() const
    {
        return number == FERRY_NUMBER_SIGNED || number == FERRY_NUMBER_UNSIGNED;
    }

    uint64_t extended(uint64_t bits) const
    {
        unsigned spare = 64 - 8 * width;
        return number == FERRY_NUMBER_SIGNED ? (uint64_t)((int64_t)(bits << spare) >> spare)
                                             : bits << spare >> spare;
    }
};

template <class T> static Type type_of(const char *name)
{
    if constexpr (std::is_integral_v<T>) {
        return {name, sizeof(T), std::is_signed_v<T> ? FERRY_NUMBER_SIGNED : FERRY_NUMBER_UNSIGNED,
                nullptr, nullptr};
    } else {
        using Wide = std::conditional_t<sizeof(T) == 2, float, T>;
        return {name, sizeof(T),
                std::is_same_v<T, __nv_bfloat16> ? FERRY_NUMBER_BFLOAT : FERRY_NUMBER_FLOAT,
                [](const void *from) { return (double)(Wide) * static_cast<const T *>(from); },
                [](void *to, double value) { *static_cast<T *>(to) = T((Wide)value); }};
    }
}

static uint64_t combine(const Type &type, ferry_reduction reduction, uint64_t a, uint64_t b)
{
    bool less = type.number == FERRY_NUMBER_SIGNED ? (int64_t)a < (int64_t)b : a < b;
    const uint64_t results[] = {a & b, a | b, a ^ b, less ? b : a, less ? a : b, a + b, a * b};
    return results[reduction];
}

static double combine(ferry_reduction reduction, double a, double b)
{
    if (std::isnan(a) || std::isnan(b))
        return NAN;
    return reduction == FERRY_REDUCTION_MAX    ? std::max(a, b)
           : reduction == FERRY_REDUCTION_MIN  ? std::min(a, b)
           : reduction == FERRY_REDUCTION_PROD ? a * b
                                               : a + b;
}

struct Model {
    const Arena &arena;
    const Type &type;
    ferry_reduction reduction;

    uint64_t integer(int member, size_t i) const
    {
        return type.extended(scrambled(arena.salt(member), i));
    }

    // Sums and products of these are exact in any order, even in bfloat16. An average's are so
    // large that a sum of two halves would overflow.
    double real(int member, size_t i) const
    {
        static const double values[] = {-2, -1, -0.5, 0.5, 1, 2, 4, 1};
        double value = values[scrambled(arena.salt(member), i) % std::size(values)];
        if (i % 11 == 7 && member == (int)(i % arena.size))
            return NAN;
        return reduction == FERRY_REDUCTION_AVG ? 40960 + 4096 * value : value;
    }

    Bytes source(size_t count) const
    {
        Bytes bytes(count * type.width);
        for (size_t i = 0; i < count; i++) {
            uint64_t bits = integer(arena.me, i);
            if (type.is_integer())
                memcpy(&bytes[i * type.width], &bits, type.width);
            else
                type.write(&bytes[i * type.width], real(arena.me, i));
        }
        return bytes;
    }

    // Whether `got` is element i, reduced over the first `members`.
    bool is_right(const unsigned char *got, size_t i, int members) const
    {
        uint64_t bits = members ? integer(0, i) : 0;
        double want = members ? real(0, i) : 0;
        for (int member = 1; member < members; member++)
            if (type.is_integer())
                bits = combine(type, reduction, bits, integer(member, i));
            else
                want = combine(reduction, want, real(member, i));
        if (type.is_integer())
            return memcmp(got, &bits, type.width) == 0;
        double value = type.read(got);
        if (std::isnan(want) || reduction != FERRY_REDUCTION_AVG)
            return std::isnan(want) ? std::isnan(value) : value == want;
        // Half a unit in the last place, for each step.
        int precision = type.number == FERRY_NUMBER_BFLOAT ? 8 : type.width == 2 ? 11 : 24;
        return std::fabs(value - want / members) <= std::ldexp(32768.0 * members, -precision);
    }
};

static void try_one(Arena &arena, TrialKernel kernel, ferry_collective_kind kind, const Type &type,
                    ferry_reduction reduction, size_t count, Scope scope, bool in_place = false)
{
    Trial trial = arena.prepare(kind, count, type.width, scope);
    trial.what.number = type.number;
    trial.what.reduction = reduction;
    if (in_place)
        trial.what.source = trial.what.dest;
    bool scatters = kind == FERRY_COLLECTIVE_REDUCE_SCATTER;
    Model model = {arena, type, reduction};
    Bytes source = model.source(scatters ? count * arena.size : count);
    Bytes got = arena.run(kernel, trial, source, count * type.width);
    if (kind == FERRY_COLLECTIVE_REDUCE_ROOT && arena.me != trial.what.root) {
        CHECK(got == (in_place ? source : Bytes(got.size(), Arena::untouched)));
        return;
    }
    int members = kind == FERRY_COLLECTIVE_INSCAN   ? arena.me + 1
                  : kind == FERRY_COLLECTIVE_EXSCAN ? arena.me
                                                    : arena.size;
    for (size_t i = 0; i < count; i++)
        if (!model.is_right(&got[i * type.width], scatters ? arena.me * count + i : i, members)) {
            printf("PE %d: kind %d, reduction %d of %zu x %s at scope %d: element %zu is wrong\n",
                   shmem_my_pe(), kind, reduction, count, type.name, scope, i);
            CHECK(false);
        }
}

#define KERNEL(N, T, operation, OPERATION)                                                         \
    __global__ void N##operation(Trial trial)                                                      \
    {                                                                                              \
        using Element = T;                                                                         \
        const ferry_collective &what = trial.what;                                                 \
        shmem_team_t team = (shmem_team_t)what.team;                                               \
        Element *dest = (Element *)what.dest;                                                      \
        const Element *source = (const Element *)what.source;                                      \
        if (!takes_part(trial.scope))                                                              \
            return;                                                                                \
        if (what.kind == FERRY_COLLECTIVE_REDUCE)                                                  \
            AT(trial.scope, shmemg_##N##operation##_reduce, team, dest, source, what.count);       \
        else                                                                                       \
            AT(trial.scope, shmemg_##N##operation##_reducescatter, team, dest, source,             \
               what.count);                                                                        \
    }

// Each expands X(name, type, _operation, OPERATION).
#define BITWISE(N, T, X) X(N, T, _and, AND) X(N, T, _or, OR) X(N, T, _xor, XOR)
#define NUMERIC(N, T, X)                                                                           \
    X(N, T, _max, MAX) X(N, T, _min, MIN) X(N, T, _sum, SUM) X(N, T, _prod, PROD)
#define AVERAGE(N, T, X) X(N, T, _avg, AVG)
#define ALL_REDUCTIONS(X)                                                                          \
    FERRY_BITWISE_REDUCE_TYPES(BITWISE, X)                                                         \
    FERRY_KERNEL_TYPES(NUMERIC, X)                                                                 \
    FERRY_FLOAT_TYPES(AVERAGE, X) FERRY_KERNEL_NARROW_TYPES(AVERAGE, X)
#define FEW_REDUCTIONS(X)                                                                          \
    X(uint8, uint8_t, _xor, XOR)                                                                   \
    X(int, int, _min, MIN)                                                                         \
    X(half, __half, _avg, AVG)                                                                     \
    X(bfloat16, __nv_bfloat16, _sum, SUM) X(double, double, _prod, PROD)
#define REDUCTIONS TYPES(ALL_REDUCTIONS, FEW_REDUCTIONS)

REDUCTIONS(KERNEL)

struct Named {
    TrialKernel kernel;
    Type type;
    ferry_reduction reduction;
};

#define NAMED(N, T, operation, OPERATION)                                                          \
    {N##operation, type_of<T>(#N), FERRY_REDUCTION_##OPERATION},

CASE(typed_reductions)
{
    Arena arena((size_t)shmem_n_pes() * 512);
    arena.use(SHMEM_DEVICE_TEAM_WORLD);
    const Named all[] = {REDUCTIONS(NAMED)};
    for (const Named &named : all)
        for (Scope scope : {THREAD, WARP, BLOCK})
            for (ferry_collective_kind kind :
                 {FERRY_COLLECTIVE_REDUCE, FERRY_COLLECTIVE_REDUCE_SCATTER})
                try_one(arena, named.kernel, kind, named.type, named.reduction, 41, scope);
}

static void try_each_kind(Arena &arena, const Named &named, bool in_steps, size_t count,
                          Scope scope, bool in_place)
{
    TrialKernel by_name = in_steps ? nullptr : named.kernel, core = in_steps ? nullptr : erased;
    const Type &type = named.type;
    for (ferry_collective_kind kind : {FERRY_COLLECTIVE_REDUCE, FERRY_COLLECTIVE_REDUCE_SCATTER})
        try_one(arena, by_name, kind, type, named.reduction, count, scope, in_place);
    try_one(arena, core, FERRY_COLLECTIVE_REDUCE_ROOT, type, named.reduction, count, scope,
            in_place);
    for (ferry_collective_kind kind : {FERRY_COLLECTIVE_INSCAN, FERRY_COLLECTIVE_EXSCAN})
        try_one(arena, core, kind, type, FERRY_REDUCTION_SUM, count, scope, in_place);
}

CASE(reductions)
{
    // More than a tile for each warp of a block.
    constexpr size_t large = 52001;
    const Named few[] = {FEW_REDUCTIONS(NAMED)};
    Arena arena((shmem_n_pes() + 1) * large / 256 * 256);
    on_each_team(arena, [&] {
        size_t turn = arena.size;
        for (Scope scope : {THREAD, WARP, BLOCK})
            for (bool in_place : {false, true}) {
                const Named &named = few[turn++ % std::size(few)];
                const size_t counts[] = {1, 203, large / named.type.width, 17};
                try_each_kind(arena, named, false, counts[turn % 4], scope, in_place);
            }
    });
    arena.restart();
    arena.use(SHMEM_TEAM_WORLD);
    try_each_kind(arena, few[0], false, 0, BLOCK, false);
    try_each_kind(arena, few[0], false, large, BLOCK, true);
    try_each_kind(arena, few[4], true, large / sizeof(double), BLOCK, true);
}

// Any bits at all. Many are special, and many are close to the other member's, so that sums round.
static uint64_t any_bits(const Arena &arena, const Type &type, int member, size_t i)
{
    uint64_t sign = (uint64_t)1 << (8 * type.width - 1), random = scrambled(arena.salt(member), i);
    uint64_t infinity = 0;
    if (!type.is_integer())
        type.write(&infinity, INFINITY);
    const uint64_t special[] = {0, 1, sign - 1, infinity, infinity - 1};
    return i % 3 == 0   ? special[random % 5] ^ (random >> 8 & 1) * sign
           : i % 3 == 1 ? scrambled(arena.salt(0), i) ^ (random & (sign | (sign / 32 - 1)))
                        : random;
}

static bool is_exact(const Type &type, ferry_reduction reduction, const void *got, uint64_t a,
                     uint64_t b)
{
    uint64_t want = 0;
    if (type.is_integer()) {
        want = combine(type, reduction, type.extended(a), type.extended(b));
        return memcmp(got, &want, type.width) == 0;
    }
    double left = type.read(&a), right = type.read(&b), value = combine(reduction, left, right);
    if (std::isnan(value))
        return std::isnan(type.read(got));
    bool compares = reduction == FERRY_REDUCTION_MAX || reduction == FERRY_REDUCTION_MIN;
    if (compares && left == right && type.width == sizeof(double))
        return type.read(got) == value;
    if (compares && left == right)
        value = std::signbit(left) == (reduction == FERRY_REDUCTION_MIN) ? left : right;
    // Only a 16-bit average does not round its sum.
    if (reduction == FERRY_REDUCTION_AVG)
        value = (type.width == sizeof(float) ? (float)value : value) / 2;
    type.write(&want, value);
    return memcmp(got, &want, type.width) == 0;
}

static void try_exactly(Arena &arena, const Type &type, ferry_reduction reduction)
{
    // For each member: a head, a tile, some words and a tail.
    size_t count = 4600 / type.width + 1;
    Trial trial = arena.prepare(FERRY_COLLECTIVE_REDUCE, count, type.width, BLOCK);
    trial.what.number = type.number;
    trial.what.reduction = reduction;
    trial.what.dest = (void *)((uintptr_t)trial.what.dest / 16 * 16 + type.width);
    trial.what.source = (void *)((uintptr_t)trial.what.source / 16 * 16 + type.width);
    Bytes source(count * type.width);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = any_bits(arena, type, arena.me, i);
        memcpy(&source[i * type.width], &bits, type.width);
    }
    Bytes got = arena.run(erased, trial, source, source.size());
    for (size_t i = 0; i < count; i++)
        if (!is_exact(type, reduction, &got[i * type.width], any_bits(arena, type, 0, i),
                      any_bits(arena, type, 1, i))) {
            printf("reduction %d of %s: element %zu is wrong\n", reduction, type.name, i);
            CHECK(false);
        }
}

// With two members the order does not matter, so every bit of every operator's result is known. The
// executor and each GPU have to give just those.
CASE(arithmetic)
{
    const Type types[] = {type_of<int8_t>("int8"),   type_of<uint8_t>("uint8"),
                          type_of<int16_t>("int16"), type_of<uint16_t>("uint16"),
                          type_of<int32_t>("int32"), type_of<uint32_t>("uint32"),
                          type_of<int64_t>("int64"), type_of<uint64_t>("uint64"),
                          type_of<__half>("half"),   type_of<__nv_bfloat16>("bfloat16"),
                          type_of<float>("float"),   type_of<double>("double")};
    CHECK_EQUAL(shmem_n_pes(), 2);
    Arena arena(8192);
    arena.use(SHMEM_TEAM_WORLD);
    for (const Type &type : types)
        for (int i = 0; i < 8; i++)
            if (type.is_integer() ? i != FERRY_REDUCTION_AVG : i > FERRY_REDUCTION_XOR)
                try_exactly(arena, type, (ferry_reduction)i);
}

// More than the staging pool has pieces.
constexpr int busy_teams = FERRY_MAX_STAGING_PIECES + 3;

struct Teams {
    shmem_team_t each[busy_teams];
};

__global__ void sum_together(Teams teams, Scope scope, int *arrays, int count)
{
    int number = Group(scope).number;
    int *array = arrays + (size_t)number * count;
    AT(scope, shmemg_int_sum_reduce, teams.each[number], array, array, count);
}

static void try_together(const Teams &teams, Scope scope, int *arrays, int count)
{
    int pes = shmem_n_pes();
    std::vector<int> values((size_t)busy_teams * count);
    for (size_t i = 0; i < values.size(); i++)
        values[i] = (int)i * (shmem_my_pe() + 1);
    size_t bytes = values.size() * sizeof(int);
    CHECK_EQUAL(cudaMemcpy(arrays, values.data(), bytes, cudaMemcpyDefault), cudaSuccess);
    shmemx_buffer_t registered;
    CHECK(!shmemx_buffer_register_symmetric(arrays, bytes, &registered));
    sum_together<<<1, busy_teams *(scope == WARP ? 32 : 1)>>>(teams, scope, arrays, count);
    settle();
    CHECK_EQUAL(cudaMemcpy(values.data(), arrays, bytes, cudaMemcpyDefault), cudaSuccess);
    for (size_t i = 0; i < values.size(); i++)
        CHECK_EQUAL(values[i], (int)i * pes * (pes + 1) / 2);
    CHECK(!shmemx_buffer_unregister(registered));
}

// Each warp, and then each lane of one warp, reduces on a team of its own.
CASE(reductions_together)
{
    Teams teams;
    for (shmem_team_t &team : teams.each)
        CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), nullptr, 0, &team));
    constexpr size_t count = 2001;
    Buffer<int> in_heap(busy_teams * count), on_gpu(busy_teams * count, PRIVATE);
    // No peer maps this one, even where the heap is mapped.
    int *pinned = nullptr;
    CHECK_EQUAL(cudaMallocHost(&pinned, busy_teams * count * sizeof(int)), cudaSuccess);
    for (int *arrays : {in_heap.get(), on_gpu.get(), pinned}) {
        try_together(teams, WARP, arrays, count);
        try_together(teams, THREAD, arrays, 21);
    }
    CHECK_EQUAL(cudaFreeHost(pinned), cudaSuccess);
    for (shmem_team_t team : teams.each)
        shmem_team_destroy(team);
}

// Each member's part takes several batches, and more than a piece of the staging pool holds.
CASE(long_reductions)
{
    const Named few[] = {FEW_REDUCTIONS(NAMED)};
    const Named &named = few[4];
    size_t part = (size_t)scaled(300000) / sizeof(double), members = shmem_n_pes();
    Arena arena(members * part * sizeof(double) / 256 * 256 + 512);
    arena.use(SHMEM_TEAM_WORLD);
    for (TrialKernel kernel : {erased, (TrialKernel) nullptr}) {
        try_one(arena, kernel, FERRY_COLLECTIVE_REDUCE, named.type, FERRY_REDUCTION_SUM,
                members * part, BLOCK);
        try_one(arena, kernel, FERRY_COLLECTIVE_EXSCAN, named.type, FERRY_REDUCTION_SUM,
                members * part, BLOCK, true);
        try_one(arena, kernel, FERRY_COLLECTIVE_INSCAN, named.type, FERRY_REDUCTION_SUM,
                members * part, BLOCK);
    }
}
