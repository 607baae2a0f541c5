#include "trial.h"

#include <string.h>

#define GUARD 64

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a + 1) * 0x9e3779b97f4a7c15 + b;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

struct plan random_plan(uint64_t number, size_t most_bytes)
{
    const char *text = getenv("FERRY_TEST_SEED");
    uint64_t seed = mix(text ? strtoull(text, NULL, 0) : 0, number);
    struct plan plan = {.seed = seed,
                        .kind = SHMEMX_BROADCAST + (int)(number % 8),
                        .type = (int)(mix(seed, 1) % TYPES),
                        .bytes = mix(seed, 2) % (most_bytes >> mix(seed, 3) % 3 * 4),
                        .uneven = mix(seed, 4) % 2,
                        .in_place = mix(seed, 5) % 3 == 0};
    for (uint64_t i = 6; !model_has(plan.type, plan.op = (int)(mix(seed, i) % OPERATORS));)
        i++;
    return plan;
}

static bool reduces(int kind)
{
    return kind == SHMEMX_ALLREDUCE || kind == SHMEMX_REDUCE || kind == SHMEMX_REDUCE_SCATTER;
}

static bool dest_has_all(int kind)
{
    return kind == SHMEMX_ALLGATHER || kind == SHMEMX_GATHER || kind == SHMEMX_ALLTOALL;
}

static bool source_has_all(int kind)
{
    return kind == SHMEMX_SCATTER || kind == SHMEMX_ALLTOALL || kind == SHMEMX_REDUCE_SCATTER;
}

// The elements that one member has for another. A quarter of uneven blocks are empty.
static size_t count_of(const struct plan *plan, int from, int to)
{
    size_t most = plan->bytes / model_width(plan->type);
    if (!plan->uneven)
        return most;
    uint64_t random = mix(mix(plan->seed, dest_has_all(plan->kind) ? (uint64_t)from : 0),
                          source_has_all(plan->kind) ? (uint64_t)to : 0);
    return random % 4 ? random / 4 % (most + 1) : 0;
}

static uint64_t element_of(const struct trial *trial, int from, int to, size_t index)
{
    const struct plan *plan = &trial->plan;
    uint64_t block = (uint64_t)from * MOST_MEMBERS + (source_has_all(plan->kind) ? to : 0);
    return model_element(plan->type, mix(mix(plan->seed + trial->round, block), index));
}

// Blocks lie in a row, or for a list backwards with gaps. Half of them are aligned to 16 bytes, and
// the rest to nothing. Returns the next free place.
static char *place(const struct trial *trial, shmemx_block_t *blocks, int count, bool is_list,
                   char *at)
{
    for (int i = 0; i < count; i++) {
        uint64_t random = mix(trial->plan.seed + (trial->plan.symmetric ? 0 : trial->rank),
                              (uint64_t)(at - trial->memory));
        if (i == 0 || is_list)
            at += 16 + -(uintptr_t)at % 16 + (random % 2 ? random / 2 % 16 : 0);
        shmemx_block_t *block = &blocks[is_list ? count - 1 - i : i];
        block->data = at;
        at += block->count * model_width(trial->plan.type);
    }
    return at;
}

static void lay_out(struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    int kind = plan->kind, rank = trial->rank;
    bool lists = !plan->symmetric && (plan->uneven || mix(plan->seed, (uint64_t)rank) % 2);
    trial->dest_is_list = lists && dest_has_all(kind);
    trial->source_is_list = lists && source_has_all(kind);
    for (int member = 0; member < trial->size; member++) {
        trial->dest[member].count = count_of(plan, member, rank);
        trial->source[member].count = count_of(plan, rank, member);
    }
    char *at = place(trial, trial->dest, dest_has_all(kind) ? trial->size : 1, trial->dest_is_list,
                     trial->memory);
    place(trial, trial->source, source_has_all(kind) ? trial->size : 1, trial->source_is_list, at);
    // Symmetric arrays are the same on every member, so none can lie in a member's own block.
    bool has_all = dest_has_all(kind) || source_has_all(kind);
    if (!plan->in_place || (has_all && plan->symmetric))
        return;
    if (!source_has_all(kind))
        trial->source[0] = trial->dest[has_all ? rank : 0];
    else if (!dest_has_all(kind))
        trial->dest[0] = trial->source[rank];
    else if (lists)
        trial->dest[rank] = trial->source[rank];
}

struct trial *trial_create(shmem_team_t team, struct plan plan)
{
    struct trial *trial = malloc(sizeof(*trial));
    int size = shmem_team_n_pes(team);
    CHECK(trial && size <= MOST_MEMBERS);
    *trial = (struct trial){plan,
                            team,
                            shmem_team_my_pe(team),
                            size,
                            (int)(plan.seed % size),
                            .bytes = 2 * (size_t)size * (plan.bytes + GUARD)};
    if (plan.symmetric)
        trial->memory = symmetric(trial->bytes);
    else
        CUDA(cudaMalloc((void **)&trial->memory, trial->bytes));
    trial->loaded = malloc(trial->bytes);
    CHECK(trial->loaded);
    lay_out(trial);
    return trial;
}

void trial_destroy(struct trial *trial)
{
    if (trial->plan.symmetric)
        shmemg_free(trial->memory);
    else
        CUDA(cudaFree(trial->memory));
    free(trial->loaded);
    free(trial);
}

static size_t offset_of(const struct trial *trial, shmemx_block_t block, size_t index)
{
    return (size_t)((char *)block.data - trial->memory) + index * model_width(trial->plan.type);
}

void trial_load(struct trial *trial)
{
    trial->round++;
    memset(trial->loaded, 0xa5, trial->bytes);
    for (int to = 0; to < (source_has_all(trial->plan.kind) ? trial->size : 1); to++) {
        for (size_t i = 0; i < trial->source[to].count; i++) {
            uint64_t element = element_of(trial, trial->rank, to, i);
            memcpy(trial->loaded + offset_of(trial, trial->source[to], i), &element,
                   model_width(trial->plan.type));
        }
    }
    copy(trial->memory, trial->loaded, trial->bytes);
}

// Members that are not the root pass their arrays too.
void trial_queue(const struct trial *trial, cudaStream_t on)
{
    struct trial copied = *trial;
    const struct plan *plan = &trial->plan;
    shmemx_collective_t what = {.size = sizeof(what),
                                .kind = plan->kind,
                                .type = plan->type,
                                .op = plan->op,
                                .root = trial->root,
                                .dest = trial->dest_is_list ? NULL : trial->dest[0].data,
                                .source = trial->source_is_list ? NULL : trial->source[0].data,
                                .count = trial->dest_is_list ? trial->source[0].count
                                                             : trial->dest[0].count,
                                .dest_blocks = trial->dest_is_list ? copied.dest : NULL,
                                .source_blocks = trial->source_is_list ? copied.source : NULL,
                                .scale = model_scale(trial->rank),
                                .symmetric = plan->symmetric};
    CHECK_EQUAL(shmemx_collective_on_stream(trial->team, &what, on), 0);
}

static uint64_t result_of(const struct trial *trial, int from, size_t index)
{
    int kind = trial->plan.kind;
    if (!reduces(kind))
        return element_of(trial, dest_has_all(kind) ? from : trial->root, trial->rank, index);
    uint64_t elements[MOST_MEMBERS];
    for (int member = 0; member < trial->size; member++)
        elements[member] = element_of(trial, member, trial->rank, index);
    return model_reduce(trial->plan.type, trial->plan.op, elements, trial->size);
}

static void describe(const struct trial *trial)
{
    const struct plan *plan = &trial->plan;
    fprintf(stderr, "member %d of %d, root %d: kind %d, type %d, op %d, %zu bytes%s%s%s\n",
            trial->rank, trial->size, trial->root, plan->kind, plan->type, plan->op, plan->bytes,
            plan->uneven ? ", uneven" : "", plan->in_place ? ", in place" : "",
            plan->symmetric ? ", symmetric" : "");
}

// Also puts back in `seen` what was there before the call.
static void check_block(const struct trial *trial, char *seen, int from)
{
    size_t width = model_width(trial->plan.type);
    for (size_t i = 0; i < trial->dest[from].count; i++) {
        size_t at = offset_of(trial, trial->dest[from], i);
        uint64_t element = 0, wanted = result_of(trial, from, i);
        memcpy(&element, seen + at, width);
        if (!model_same(trial->plan.type, element, wanted)) {
            describe(trial);
            fprintf(stderr, "element %zu of block %d\n", i, from);
            CHECK_EQUAL(element, wanted);
        }
        memcpy(seen + at, trial->loaded + at, width);
    }
}

void trial_check(const struct trial *trial)
{
    int kind = trial->plan.kind;
    char *seen = malloc(trial->bytes);
    CHECK(seen);
    copy(seen, trial->memory, trial->bytes);
    if ((kind != SHMEMX_GATHER && kind != SHMEMX_REDUCE) || trial->rank == trial->root)
        for (int from = 0; from < (dest_has_all(kind) ? trial->size : 1); from++)
            check_block(trial, seen, from);
    bool rest_is_untouched = memcmp(seen, trial->loaded, trial->bytes) == 0;
    if (!rest_is_untouched)
        describe(trial);
    CHECK(rest_is_untouched);
    free(seen);
}

void run_trial(shmem_team_t team, struct plan plan)
{
    struct trial *trial = trial_create(team, plan);
    trial_load(trial);
    trial_queue(trial, stream);
    finish(stream);
    trial_check(trial);
    trial_destroy(trial);
}
