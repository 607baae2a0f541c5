#include "gpu/kernels/cliques.h"

#include <stdlib.h>

#include "base/log.h"
#include "gpu/job.h"
#include "gpu/memory/view.h"
#include "gpu/runtime.h"

// Which of its node's PEs each PE of the job has mapped: a row for each PE, indexed by local rank.
static bool *mappings;
static size_t row_length;
static int *local_rank_of; // by PE of this node

void gpu_cliques_gather(void)
{
    row_length = gpu_job_largest((size_t)job.n_local);
    local_rank_of = must_allocate((size_t)job.n_pes, sizeof(*local_rank_of));
    bool *mine = must_allocate(row_length, sizeof(*mine));
    for (int i = 0; i < job.n_local; i++) {
        local_rank_of[job.local_pes[i]] = i;
        mine[i] = gpu_view_of(gpu_heap.segment)->peers[job.local_pes[i]] != NULL;
    }
    mappings = boot_gather(mine, row_length * sizeof(*mine));
    free(mine);
}

void gpu_cliques_release(void)
{
    free(mappings);
    free(local_rank_of);
    mappings = NULL;
    local_rank_of = NULL;
}

static bool has_mapped(int mapper, int mapped)
{
    return mappings[(size_t)mapper * row_length + (size_t)local_rank_of[mapped]];
}

// Whether the PE of this rank and each earlier member of the clique have mapped one another.
static bool can_join(const int *pes, const int *clique_of, int rank, int clique)
{
    for (int other = 0; other < rank; other++)
        if (clique_of[other] == clique &&
            !(has_mapped(pes[rank], pes[other]) && has_mapped(pes[other], pes[rank])))
            return false;
    return true;
}

// `list` is the group's own, and has room.
static void append(struct members *group, int *list, int pe)
{
    if (pe == job.pe)
        group->rank = group->size;
    list[group->size++] = pe;
}

// Mappings need not be transitive, so each PE in turn joins the first clique that it can.
struct cliques *gpu_cliques_of(struct members node)
{
    assert(mappings && node.pes[node.rank] == job.pe);
    size_t size = (size_t)node.size;
    struct cliques *found = must_allocate(1, sizeof(*found) + 3 * size * sizeof(int));
    int *own = found->lists, *leaders = own + size, *clique_of = leaders + size;
    found->own = (struct members){.pes = own};
    found->leaders = (struct members){.rank = -1, .pes = leaders};
    for (int rank = 0; rank < node.size; rank++) {
        while (!can_join(node.pes, clique_of, rank, clique_of[rank]))
            clique_of[rank]++;
        if (clique_of[rank] == found->leaders.size)
            append(&found->leaders, leaders, node.pes[rank]);
    }
    for (int rank = 0; rank < node.size; rank++)
        if (clique_of[rank] == clique_of[node.rank])
            append(&found->own, own, node.pes[rank]);
    return found;
}
