#include "coll/arrivals.h"

#include <stdio.h>

#include "base/mix.h"

// A count begins at a multiple of 2^40 that stands for the team's members.
#define COUNT_BITS 40

void arrivals_open(struct arrivals *arrivals, struct members members, size_t offset)
{
    uint64_t digest = 0;
    for (int rank = 0; rank < members.size; rank++)
        digest = mix(digest, (uint64_t)members.pes[rank] + 1);
    *arrivals = (struct arrivals){
        .members = members, .offset = offset, .entered = digest >> COUNT_BITS << COUNT_BITS};
    atomic_store_explicit((_Atomic uint64_t *)control_own(offset), arrivals->entered,
                          memory_order_relaxed);
}

void arrival_check_note(struct arrival_check *check, int pe, uint64_t count)
{
    // A member that has given the slot to another team may have done its part first.
    if (count >= check->entered || count >> COUNT_BITS != check->entered >> COUNT_BITS)
        return;
    pe_list_add(&check->absent, pe);
    wait_depends_on(pe);
}

void arrival_check_look_up(struct arrival_check *check, int pe)
{
    _Atomic uint64_t *count = control_mapped(check->offset, pe);
    if (count)
        arrival_check_note(check, pe, atomic_load_explicit(count, memory_order_relaxed));
    else
        check->not_asked++;
}

void arrival_check_print(const struct arrival_check *check, char *text, size_t size)
{
    char pes[PE_LIST_TEXT_BYTES];
    text[0] = '\0';
    FILE *out = fmemopen(text, size, "w");
    if (!out) {
        snprintf(text, size, "the other PEs to do their part");
        return;
    }
    if (check->absent.count)
        fprintf(out, "%s to reach this call%s", pe_list_text(&check->absent, pes),
                check->silent.count ? ", and " : "");
    if (check->silent.count)
        fprintf(out, "%s to answer at all", pe_list_text(&check->silent, pes));
    if (!check->absent.count && !check->silent.count) {
        fputs("the other PEs to do their part", out);
        if (!check->not_asked)
            fputs(" (every PE has entered a collective: is it the same one, with the same "
                  "arguments?)",
                  out);
    }
    if (check->not_asked)
        fprintf(out, " (%d PEs were not asked)", check->not_asked);
    fclose(out);
    text[size - 1] = '\0';
}

// Returns whether the members lie at a stride, in whatever order.
static bool find_stride(struct members members, struct collective_id *id)
{
    int lowest = members.pes[0], highest = lowest;
    for (int rank = 1; rank < members.size; rank++) {
        lowest = (int)min_size(lowest, members.pes[rank]);
        highest = (int)max_size(highest, members.pes[rank]);
    }
    id->start = lowest;
    id->size = members.size;
    id->stride = members.size > 1 ? (highest - lowest) / (members.size - 1) : 1;
    assert(id->stride > 0); // as no PE is a member twice
    bool is_strided = lowest + (members.size - 1) * id->stride == highest;
    for (int rank = 0; rank < members.size; rank++)
        is_strided &= (members.pes[rank] - lowest) % id->stride == 0;
    return is_strided;
}

void arrivals_describe(const struct arrivals *arrivals, int awaited, char *text, size_t size)
{
    if (awaited >= 0)
        wait_depends_on(awaited);
    struct members members = arrivals->members;
    struct arrival_check check = {.offset = arrivals->offset, .entered = arrivals->entered};
    for (int rank = 0; rank < members.size; rank++)
        if (rank != members.rank)
            arrival_check_look_up(&check, members.pes[rank]);
    if (check.not_asked && !check.absent.count && awaited >= 0)
        snprintf(text, size, "PE %d, or one that it waits for, to reach this call", awaited);
    else
        arrival_check_print(&check, text, size);
    struct collective_id id = {.offset = (uint32_t)arrivals->offset, .entered = arrivals->entered};
    if (check.not_asked && find_stride(members, &id))
        wait_is_in_collective(id);
}
