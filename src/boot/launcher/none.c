// For a build without PMIx, which never has a launcher.
#include "boot/launcher.h"

#include "base/failure.h"

const char *launcher_why_absent(void)
{
    return "this build has no PMIx; install libpmix-dev and build Ferry again";
}

// NOLINTNEXTLINE(readability-non-const-parameter): the interface's
void launcher_connect(const char *call, int *pe, int *n_pes)
{
    (void)pe;
    (void)n_pes;
    job_fail(STATUS_INVALID, call,
             "this build of Ferry has no PMIx, so it cannot start under this launcher; "
             "use ferryrun, set FERRY_UNIQUE_ID, or build with FERRY_WITH_PMIX");
}

bool launcher_all_same(const char *call, struct key mine)
{
    (void)call;
    (void)mine;
    return true;
}

bool launcher_broadcast(const char *call, void *bytes, size_t size)
{
    (void)call;
    (void)bytes;
    (void)size;
    return true;
}

pid_t launcher_thread(void)
{
    return 0;
}

void launcher_disconnect(void) {}

void launcher_end_job(int status, bool kill_others)
{
    (void)status;
    (void)kill_others;
}
