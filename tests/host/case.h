// The cases of the host API's test programs. A program runs those that its arguments name.
#pragma once

#include <shmem.h>
#include <stdbool.h>

#include "support/check.h"

#ifdef __cplusplus
extern "C" {
#endif

// These are set while a CASE runs. `left` and `right` are this PE's neighbours in a ring.
extern int me, n_pes, left, right;

void case_register(const char *name, void (*run)(void), bool is_bare);
// Sets the four above, for a bare case that has started the library.
void case_find_neighbours(void);

// A context on which the PEs are numbered backwards. Destroying the team destroys it.
shmem_ctx_t reversed_context(shmem_team_t *team);

// The same sequence on every PE that starts from the same state.
uint64_t random_below(uint64_t *state, uint64_t limit);

#ifdef __cplusplus
}
#endif

#define DEFINE_CASE(name, label, is_bare)                                                          \
    static void case_##name(void);                                                                 \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        case_register(label, case_##name, is_bare);                                                \
    }                                                                                              \
    static void case_##name(void)

// Runs between shmem_init and shmem_finalize.
#define CASE(name) DEFINE_CASE(name, #name, false)
// Starts and ends the library itself.
#define BARE_CASE(name) DEFINE_CASE(name, #name, true)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
