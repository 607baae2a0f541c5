#include "launcher.h"

#include <assert.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "boot/launcher.h"
#include "pe.h"
#include "process.h"

static bool begins_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_installed(const char *name)
{
    char *path = find_program(name);
    bool found = path;
    free(path);
    return found;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

static bool mpirun_names_open_mpi(void)
{
    FILE *output = popen("mpirun --version 2>&1", "re"); // NOLINT(cert-env33-c): a fixed command
    if (!output)
        return false;
    char text[1024];
    text[fread(text, 1, sizeof text - 1, output)] = '\0';
    pclose(output);
    return strstr(text, "Open MPI");
}

// Other MPIs have an mpirun too, which offers no PMIx. Asking takes longer than following the link.
static bool has_open_mpi(void)
{
    char *path = find_program("mpirun");
    char *file = path ? realpath(path, NULL) : NULL;
    bool found = file && (strcmp(basename(file), "orterun") == 0 || mpirun_names_open_mpi());
    free(path);
    free(file);
    return found;
}

static const char *best_installed(const struct options *options)
{
    if (is_set("SLURM_JOB_ID") && !options->nodes && is_installed("srun"))
        return "srun";
    if (is_installed("prterun"))
        return "prterun";
    return has_open_mpi() ? "mpirun" : NULL;
}

// PEs talk to a launcher through PMIx.
const char *launcher_choose(const struct options *options)
{
    if (options->launcher)
        return options->launcher;
    const char *best = WITH_PMIX ? best_installed(options) : NULL;
    return best && dlopen(LAUNCHER_LIBRARY, RTLD_LAZY) ? best : "none";
}

enum launcher_kind launcher_kind_of(const char *launcher)
{
    static const struct {
        const char *name;
        enum launcher_kind kind;
    } known[] = {{"srun", SRUN},
                 {"prterun", PRTERUN},
                 {"mpirun", MPIRUN},
                 {"mpiexec", MPIRUN},
                 {"orterun", MPIRUN}};
    if (strcmp(launcher, "none") == 0)
        return NO_LAUNCHER;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (!begins_with(basename(launcher), known[i].name))
            continue;
        if (!is_installed(launcher))
            quit(BAD_USAGE, "%s is not installed; --launcher none needs nothing", launcher);
        return known[i].kind;
    }
    quit(BAD_USAGE, "--launcher takes srun, prterun, mpirun or none, not '%s'", launcher);
}

struct command {
    char **words; // NULL ends them
    size_t count;
};

static void add_all(struct command *command, char *const *words)
{
    for (; *words; words++) {
        command->words = resized(command->words, command->count + 2, sizeof(char *));
        command->words[command->count++] = *words;
        command->words[command->count] = NULL;
    }
}

#define ADD(command, ...) add_all(command, (char *[]){__VA_ARGS__, NULL})

// --disable-status passes the first Ctrl-C on.
static void add_srun_flags(struct command *command, const struct options *options)
{
    ADD(command, "--mpi=pmix", "--kill-on-bad-exit", "--cpu-bind=none", "--disable-status",
        formatted("--job-name=%s", basename(options->program[0])));
    if (is_set("SLURM_CPUS_PER_TASK"))
        ADD(command, "-c", getenv("SLURM_CPUS_PER_TASK"));
}

static void add_open_mpi_flags(struct command *command, enum launcher_kind kind)
{
    if (kind == PRTERUN)
        ADD(command, "--map-by", ":OVERSUBSCRIBE");
    else
        ADD(command, "--oversubscribe");
    if (geteuid() == 0)
        ADD(command, "--allow-run-as-root");
    ADD(command, "--bind-to", "none");
    for (char **entry = environ; *entry; entry++)
        if (begins_with(*entry, "FERRY_") || begins_with(*entry, "SHMEM_") ||
            begins_with(*entry, "SMA_"))
            ADD(command, "-x", formatted("%.*s", (int)strcspn(*entry, "="), *entry));
}

// Launchers bind each PE to one core by default, which its proxy would have to share.
char **launcher_command(const char *launcher, enum launcher_kind kind, const struct job *job)
{
    assert(kind != NO_LAUNCHER);
    struct command command = {0};
    ADD(&command, formatted("%s", launcher));
    if (kind == SRUN)
        add_srun_flags(&command, &job->options);
    else
        add_open_mpi_flags(&command, kind);
    ADD(&command, "-n", formatted("%d", job->options.n_pes));
    char **program = pe_command(job);
    add_all(&command, program);
    free(program);
    return command.words;
}
