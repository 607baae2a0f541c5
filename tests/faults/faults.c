// Injects the fault that sweep.c has chosen: see faults.h.
#include "faults/faults.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "boot/boot.h"
#include "support/check.h"

// Later calls from a site mostly repeat the first few.
#define OCCURRENCES 5

struct plan *plan;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_armed;
static const char *_Atomic spared = "";
static int occurrences;

void faults_arm(void)
{
    is_armed = true;
}

void faults_spare(const char *functions)
{
    spared = functions;
}

static void note(struct fault fault)
{
    for (const struct fault *each = plan->faults; each < plan->faults + plan->count; each++)
        fault.occurrence += each->site == fault.site && each->error == fault.error;
    CHECK(plan->count < (int)COUNT_OF(plan->faults));
    if (fault.occurrence < OCCURRENCES)
        plan->faults[plan->count++] = fault;
}

static bool is_chosen(const void *site)
{
    const struct fault *chosen = &plan->faults[plan->chosen];
    if (site != chosen->site || occurrences++ != chosen->occurrence)
        return false;
    if (job.n_nodes == 0)
        forked_job_abandon();
    errno = chosen->error;
    return true;
}

bool fault_inject(const char *function, const void *site, const int *errors)
{
    const char *list = spared;
    if (!is_armed || *list == '*' || strstr(list, function))
        return false;
    pthread_mutex_lock(&lock);
    for (; plan->chosen == DRY_RUN && *errors; errors++)
        note((struct fault){function, site, *errors, 0});
    bool fails = plan->chosen != DRY_RUN && is_chosen(site);
    pthread_mutex_unlock(&lock);
    return fails;
}
