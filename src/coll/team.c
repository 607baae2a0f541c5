#include "coll/team.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/span.h"
#include "proxy/engine.h"

// The groups follow this in the slot.
struct team_words {
    struct counter_words counter;
    alignas(CACHE_LINE) uint64_t entered; // is not zeroed: see arrivals_open
    struct packed_arguments arguments;
    struct barrier_words device_barrier;
};

struct team *_Atomic teams[ALL_SLOTS];
// A slot keeps its memory for the next team, so a stale handle never leads to freed memory.
static struct team *by_slot[ALL_SLOTS];

_Static_assert(PREDEFINED_SLOTS == FERRY_PREDEFINED_TEAMS, "kernels find teams by slot");

static void (*_Atomic current_watcher)(int slot);

void team_watch(void (*watcher)(int slot))
{
    current_watcher = watcher;
}

static void tell_watcher(int slot)
{
    void (*watcher)(int) = current_watcher;
    if (watcher && slot < TEAM_SLOTS)
        watcher(slot);
}

int team_rank_of(const struct team *team, int pe)
{
    int low = 0;
    int high = team->size;
    while (low < high) {
        int middle = (low + high) / 2;
        int rank = team->ranks_by_pe[middle];
        if (team->pes[rank] == pe)
            return rank;
        if (team->pes[rank] < pe)
            low = middle + 1;
        else
            high = middle;
    }
    return -1;
}

static int compare_ranks(const void *left, const void *right, void *list)
{
    const int *pes = list;
    return pes[*(const int *)left] - pes[*(const int *)right];
}

// Most teams rise or fall, and need no sorting.
static void sort_by_pe(struct team *team)
{
    int last = team->size - 1, rises = 0;
    for (int rank = 0; rank < last; rank++)
        rises += team->pes[rank] < team->pes[rank + 1];
    for (int index = 0; index <= last; index++)
        team->ranks_by_pe[index] = rises ? index : last - index;
    if (rises && rises < last)
        qsort_r(team->ranks_by_pe, (size_t)team->size, sizeof(int), compare_ranks, team->pes);
}

// Numbers the team's nodes in the order of their first members, and returns how many there are.
static int find_nodes(struct team *team)
{
    int *seen_as = must_allocate(job.n_nodes, sizeof(int)); // the number plus one
    int n_nodes = 0;
    for (int rank = 0; rank < team->size; rank++) {
        int *seen = &seen_as[job.node_of[team->pes[rank]]];
        if (!*seen) {
            team->leader_pes[n_nodes] = team->pes[rank];
            *seen = ++n_nodes;
        }
        team->node_of[rank] = *seen - 1;
    }
    free(seen_as);
    return n_nodes;
}

static void sort_by_node(struct team *team, int n_nodes)
{
    // Each entry becomes its node's end, and is then counted down to its beginning.
    for (int rank = 0; rank < team->size; rank++)
        team->node_first[team->node_of[rank]]++;
    for (int node = 0; node < n_nodes; node++)
        if (team->widest_node < team->node_first[node])
            team->widest_node = team->node_first[node];
    for (int node = 1; node <= n_nodes; node++)
        team->node_first[node] += team->node_first[node - 1];
    for (int rank = team->size - 1; rank >= 0; rank--) {
        int index = --team->node_first[team->node_of[rank]];
        team->ranks_by_node[index] = rank;
        team->pes_by_node[index] = team->pes[rank];
    }
}

static void form_groups(struct team *team)
{
    int n_nodes = find_nodes(team);
    sort_by_node(team, n_nodes);
    int own_node = team->node_of[team->rank];
    int first = team->node_first[own_node];
    int local_rank = 0;
    while (team->ranks_by_node[first + local_rank] != team->rank)
        local_rank++;

    team->hierarchical = n_nodes > 1 && n_nodes < team->size;
    team->all =
        (struct group){.members = {team->size, team->rank, team->pes}, .arrivals = &team->arrivals};
    team->node = (struct group){
        .members = {team->node_first[own_node + 1] - first, local_rank, team->pes_by_node + first},
        .team_ranks = team->ranks_by_node + first,
        .arrivals = &team->arrivals};
    team->leaders =
        (struct group){.members = {n_nodes, local_rank == 0 ? own_node : -1, team->leader_pes},
                       .first = team->node_first,
                       .team_ranks = team->ranks_by_node,
                       .arrivals = &team->arrivals};
}

static void occupy_slot(struct team *team)
{
    struct members node = team->node.members;
    struct members leaders = team->leaders.members;
    struct members alone = {1, 0, &team->pes[team->rank]};
    size_t offset = slot_offset(team->slot);
    arrivals_open(&team->arrivals, team->all.members,
                  offset + offsetof(struct team_words, entered));

    size_t counter = offset + offsetof(struct team_words, counter);
    offset += sizeof(struct team_words);
    size_t room = slot_size(team->slot) - sizeof(struct team_words);
    size_t share = team->hierarchical ? room / 3 / CACHE_LINE * CACHE_LINE : room;
    group_open(&team->all, offset, share, counter, node, leaders);
    if (team->hierarchical)
        group_open(&team->node, offset + share, share, counter, node, alone);
    if (team->hierarchical && node.rank == 0)
        group_open(&team->leaders, offset + 2 * share, share, counter, alone, leaders);
}

static void zero_slot(struct team *team)
{
    group_close(&team->all);
    if (team->hierarchical)
        group_close(&team->node);
    if (team->hierarchical && team->node.members.rank == 0)
        group_close(&team->leaders);
    struct team_words *words = control_own(slot_offset(team->slot));
    counter_reset(&words->counter);
    memset(&words->arguments, 0, sizeof(*words) - offsetof(struct team_words, arguments));
}

void team_plan_device_barrier(struct team *team, struct members node, struct members leaders)
{
    size_t offset = slot_offset(team->slot) + offsetof(struct team_words, device_barrier);
    barrier_plan(&team->device_barrier, offset, node, leaders);
}

static void allocate_lists(struct team *team)
{
    int **lists[] = {&team->pes,         &team->node_of,    &team->node_first, &team->ranks_by_node,
                     &team->pes_by_node, &team->leader_pes, &team->ranks_by_pe};
    size_t length = (size_t)team->size + 1;
    int *block = must_allocate(COUNT_OF(lists) * length, sizeof(int));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        *lists[i] = block + i * length;
    team->table = must_allocate(length * TABLE_WORDS_PER_PE, sizeof(size_t));
}

struct team *team_open(int slot, const int *from, int start, int stride, int size)
{
    assert(size > 0 && !team_in_slot(slot));
    static _Atomic uint64_t opened;
    if (!by_slot[slot])
        by_slot[slot] = must_allocate(1, sizeof(struct team));
    struct team *team = memset(by_slot[slot], 0, sizeof(*team));
    team->slot = slot;
    team->size = size;
    team->enters_slowly = settings.check;
    if (slot >= PREDEFINED_SLOTS)
        team->serial = atomic_fetch_add_explicit(&opened, 1, memory_order_relaxed) + 1;
    allocate_lists(team);
    for (int rank = 0; rank < size; rank++)
        team->pes[rank] = from ? from[start + rank * stride] : start + rank * stride;
    sort_by_pe(team);
    team->rank = team_rank_of(team, job.pe);
    assert(team->rank >= 0);
    form_groups(team);
    occupy_slot(team);
    // Pairs with the load in team_in_slot.
    atomic_store_explicit(&teams[slot], team, memory_order_release);
    tell_watcher(slot);
    return team;
}

void team_close(struct team *team)
{
    atomic_store_explicit(&teams[team->slot], NULL, memory_order_relaxed);
    tell_watcher(team->slot);
    free(team->table);
    free(team->pes);
    // In a failed job a member may still be in a barrier, which a reset would let it pass.
    if (!job_has_failed())
        zero_slot(team);
    slot_release(team->slot, team->size); // after which another thread may open a team in its place
}

void team_close_all(void)
{
    for (int slot = 0; slot < ALL_SLOTS; slot++) {
        if (!by_slot[slot])
            continue;
        if (team_in_slot(slot))
            team_close(team_in_slot(slot));
        free(by_slot[slot]);
        by_slot[slot] = NULL;
    }
}

void team_compare_arguments(struct team *team, struct arguments arguments)
{
    arguments_compare(&team->all, slot_offset(team->slot) + offsetof(struct team_words, arguments),
                      &arguments);
}

void team_sync(const char *call, struct team *team)
{
    trace_span_begin(call);
    team_enter(team, call, (struct arguments){.kind = "sync"});
    group_sync(&team->all);
    trace_span_end();
}

void team_barrier_tagged(const char *call, struct team *team, uint64_t tag)
{
    trace_span_begin(call);
    engine_drain_rings(call);
    access_quiet(call, &host_context);
    team_enter(team, call, (struct arguments){.kind = "barrier"});
    team->all.counter.tag = tag;
    group_sync(&team->all);
    trace_span_end();
}
