// Whether the library is running on this PE, and what has to be undone when it stops. Entry points
// check it on any thread. Only src/runtime changes it, with the functions at the end.
#pragma once

#include <stdbool.h>

#include "base/compiler.h"
#include "base/status.h"

// The number of PEs while the library runs and the job has not failed, and otherwise 0: one
// comparison checks a PE and that.
extern HIDDEN unsigned runtime_pes;

// Whether the library runs, even if the job has failed.
bool runtime_is_open(void);

// Whether the library has ever been started in this process.
bool runtime_has_run(void);

// Whether the caller is cut off from the running job: it is in a forked child, or in an exit
// handler after a global exit. Calls that only clean up then do nothing, and others are rejected.
bool runtime_is_detached(void);

// Says why a call is refused: the library is not running, the job has failed, or else `pe` is not
// in 0..n_pes - 1. It never returns STATUS_OK.
enum status runtime_refusal(const char *call, int pe, int n_pes) COLD;

static inline enum status runtime_check(const char *call)
{
    return likely(runtime_pes) ? STATUS_OK : runtime_refusal(call, 0, 0);
}

// The same for the calls that still work after a failure: those that only free or ask.
static inline enum status runtime_check_open(const char *call)
{
    return likely(runtime_pes) || runtime_is_open() ? STATUS_OK : runtime_refusal(call, 0, 0);
}

struct stop_step {
    void (*run)(const char *call);
    struct stop_step *earlier;
};

// Registers clean-up for the last shmem_finalize. Steps run after its barrier and before the engine
// ends, the latest registered first, and may be collective. `step` has to stay valid until it has
// run, and may be registered again only then.
void runtime_at_stop(struct stop_step *step);

// Makes the entry points accept calls, for a job of `n_pes`, and reject them again.
void runtime_open(int n_pes);
void runtime_close(void);
// Makes them reject calls for good, from any thread, even if a start is under way.
void runtime_close_for_exit(void);
// Whether the library is open, and was started by this very process.
bool runtime_runs_here(void);
void runtime_run_stop_steps(const char *call);
