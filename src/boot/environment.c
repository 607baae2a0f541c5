#include "boot/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/parse.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "socket/key.h"

#define NO_PMIX "this launcher does not offer PMIx; use ferryrun, or set FERRY_UNIQUE_ID"
#define SRUN_WITHOUT_PMIX                                                                          \
    "srun started these tasks without PMIx; use `srun --mpi=pmix`, or set FERRY_UNIQUE_ID"
#define SLURM_NAMESPACE "slurm.pmix." // and then JOB.STEP

// The variables in which launchers give a process its number and the job's size, by precedence.
static const struct numbering {
    const char *rank;
    const char *size;
    const char *without_id;
} numberings[] = {
    {"FERRY_RANK", "FERRY_SIZE", "FERRY_UNIQUE_ID is not set; give every PE the same one"},
    {"RANK", "WORLD_SIZE",
     "FERRY_UNIQUE_ID is not set; under torchrun, every PE needs the same one"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NO_PMIX},
    {"PMI_RANK", "PMI_SIZE", NO_PMIX},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", NO_PMIX},
    {"HOROVOD_RANK", "HOROVOD_SIZE", NO_PMIX},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", NO_PMIX},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", SRUN_WITHOUT_PMIX}};

// Some launchers do not give the job's size. A value of `least` or more in one of these shows that
// there are other ranks.
static const struct {
    const char *name;
    long least;
} hints[] = {{"PMI_RANK", 1},    {"PMI_ID", 1},          {"MPI_LOCALNRANKS", 2},
             {"PALS_RANKID", 1}, {"PALS_LOCAL_SIZE", 2}, {"ALPS_APP_PE", 1}};

static const char *value_of(const char *name)
{
    const char *text = getenv(name);
    return text && !parse_is_blank(text) ? text : NULL;
}

// Returns 0 if the variable is not set to a count.
static long count_in(const char *name)
{
    const char *text = value_of(name);
    long count = 0;
    return text && parse_integer(text, 0, INT32_MAX, &count) ? count : 0;
}

static const struct numbering *numbering_in_use(void)
{
    for (size_t i = 0; i < COUNT_OF(numberings); i++)
        if (value_of(numberings[i].rank))
            return &numberings[i];
    return &numberings[0];
}

// srun and sbatch pass on the variables of the step in which they run. In a heterogeneous job,
// both the namespace and SLURM_JOB_ID have the first component's number.
static bool is_of_another_step(const char *namespace)
{
    const char *job_id = value_of("SLURM_JOB_ID");
    const char *step_id = value_of("SLURM_STEP_ID");
    if (!job_id || !step_id)
        return false;
    char own[64];
    snprintf(own, sizeof own, SLURM_NAMESPACE "%s.%s", job_id, step_id);
    return strcmp(namespace, own) != 0;
}

// The mpiexec of MPICH and Intel MPI has srun start a helper on each node. All of that node's
// ranks inherit the helper's rank of PMIx.
static bool hydra_shares_task(void)
{
    return value_of("MPI_LOCALNRANKS") && count_in("PMI_SIZE") > count_in("SLURM_STEP_NUM_TASKS");
}

bool environment_offers_pmix(void)
{
    const char *namespace = getenv("PMIX_NAMESPACE");
    if (!namespace)
        return false;
    bool from_slurm = strncmp(namespace, SLURM_NAMESPACE, strlen(SLURM_NAMESPACE)) == 0;
    return !from_slurm || !(is_of_another_step(namespace) || hydra_shares_task());
}

static uint64_t add_text(uint64_t digest, const char *text)
{
    return text ? key_hash((struct key){{digest, 0}}, text, strlen(text)) : digest;
}

// Two jobs on one machine can have the same namespace, but not the same server. Each version of
// PMIx has its own variable for the server, so they are summed, which ignores their order.
static uint64_t pmix_identity(void)
{
    static const char server[] = "PMIX_SERVER_URI";
    if (!environment_offers_pmix())
        return 0;
    uint64_t digest = 0;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, server, sizeof server - 1) == 0)
            digest += add_text(0, *entry);
    return add_text(add_text(digest, getenv("PMIX_NAMESPACE")), getenv("PMIX_RANK"));
}

static uint64_t add_numbering(uint64_t digest, const struct numbering *numbering)
{
    return add_text(add_text(digest, value_of(numbering->rank)), value_of(numbering->size));
}

uint64_t environment_identity(void)
{
    const char *id = value_of("FERRY_UNIQUE_ID");
    return id ? add_numbering(add_text(0, id), numbering_in_use()) : pmix_identity();
}

uint64_t environment_digest(void)
{
    uint64_t digest = add_text(pmix_identity(), value_of("FERRY_UNIQUE_ID"));
    for (size_t i = 0; i < COUNT_OF(numberings); i++)
        digest = add_numbering(digest, &numberings[i]);
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        digest = add_text(digest, value_of(hints[i].name));
    return digest;
}

static int read_number(const char *call, const char *name, long min, long max)
{
    const char *text = value_of(name);
    long number = 0;
    if (!text)
        job_fail(STATUS_INVALID, call,
                 "FERRY_UNIQUE_ID is set but %s is not; give each PE FERRY_RANK and FERRY_SIZE",
                 name);
    else if (!parse_integer(text, min, max, &number))
        job_fail(STATUS_INVALID, call, "%s is \"%s\", which is not valid; it takes %ld to %ld",
                 name, text, min, max);
    return (int)number;
}

void environment_read_rank(const char *call, int *pe, int *n_pes)
{
    const struct numbering *numbering = numbering_in_use();
    *n_pes = read_number(call, numbering->size, 1, JOB_MAX_PES);
    *pe = read_number(call, numbering->rank, 0, *n_pes - 1);
}

static void refuse_job_of_one(const char *call, const char *name, const char *cause)
{
    if (settings.unique_id)
        job_fail(
            STATUS_INVALID, call,
            "%s is %s, but %s is 1; number the PEs with FERRY_RANK and FERRY_SIZE, or unset one "
            "of the two",
            name, getenv(name), numbering_in_use()->size);
    else
        job_fail(STATUS_INVALID, call,
                 "%s is %s, but %s (FERRY_SIZE=1 runs each process as a job of its own)", name,
                 getenv(name), cause);
}

// Returns 0 outside torchrun, where a WORLD_SIZE may be left over from something else.
static long torchrun_size(void)
{
    return getenv("TORCHELASTIC_RUN_ID") ? count_in("WORLD_SIZE") : 0;
}

// Slurm's pmi2 and cray_shasta plug-ins set PMI_SIZE too.
static const char *cause_for(const struct numbering *numbering)
{
    bool from_srun = strcmp(numbering->size, "PMI_SIZE") == 0 &&
                     count_in("PMI_SIZE") == count_in("SLURM_STEP_NUM_TASKS");
    return from_srun ? SRUN_WITHOUT_PMIX : numbering->without_id;
}

void environment_require_alone(const char *call)
{
    if (count_in("FERRY_SIZE") == 1 || (settings.unique_id && torchrun_size() == 1))
        return;
    for (size_t i = 0; i < COUNT_OF(numberings); i++)
        if (count_in(numberings[i].size) > 1)
            refuse_job_of_one(call, numberings[i].size, cause_for(&numberings[i]));
    for (size_t i = 0; i < COUNT_OF(hints); i++)
        if (count_in(hints[i].name) >= hints[i].least)
            refuse_job_of_one(call, hints[i].name, NO_PMIX);
}

// Where srun or mpirun starts a torchrun on each node, all of its workers inherit one rank of PMIx.
void environment_require_pmix_size(const char *call, int n_pes)
{
    if (torchrun_size() > n_pes)
        job_fail(STATUS_INVALID, call,
                 "torchrun started %s processes, but PMIx knows of %d; give every PE the same "
                 "FERRY_UNIQUE_ID, or unset TORCHELASTIC_RUN_ID if one of them started this job",
                 getenv("WORLD_SIZE"), n_pes);
}
