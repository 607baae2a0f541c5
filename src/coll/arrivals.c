#include "coll/arrivals.h"

#include <stdio.h>

void arrival_check_note(struct arrival_check *check, int pe, uint64_t count)
{
    if (count >= check->entered)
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

void arrivals_describe(const struct arrivals *arrivals, int awaited, char *text, size_t size)
{
    if (awaited >= 0)
        wait_depends_on(awaited);
    struct members members = arrivals->members;
    struct arrival_check check = {.offset = arrivals->offset, .entered = arrivals->entered};
    int stride = members.size > 1 ? members.pes[1] - members.pes[0] : 1;
    bool is_strided = true;
    for (int rank = 0; rank < members.size; rank++) {
        is_strided &= members.pes[rank] == members.pes[0] + rank * stride;
        if (rank != members.rank)
            arrival_check_look_up(&check, members.pes[rank]);
    }
    arrival_check_print(&check, text, size);
    if (check.not_asked && is_strided)
        wait_is_in_collective((struct collective_id){
            members.pes[0], stride, members.size, (uint32_t)arrivals->offset, arrivals->entered});
}
