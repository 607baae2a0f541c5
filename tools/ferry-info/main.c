// ferry-info: what this machine offers Ferry, and whether the PEs of a job reach one another.
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "info.h"
#include "report.h"

static const char usage[] =
    "Usage: ferry-info [--json] [--check]\n"
    "\n"
    "Shows the build, this machine's GPUs, NICs and limits, the transport\n"
    "and GPU heap that a job would get and why each other one lost, and every setting.\n"
    "\n"
    "  --check    under a launcher, test every pair of PEs instead: print its rails,\n"
    "             latency and bandwidth, name the slowest and those that fail, and\n"
    "             exit with 1 if any does: ferryrun -n 8 ferry-info --check\n"
    "  --json     print JSON\n"
    "  --help, --version\n";

static int describe(bool json)
{
    settings_warn_of_unknown_names(TOOL);
    report_begin(json);
    describe_build();
    describe_machine();
    describe_nics();
    struct net_abilities abilities = describe_transports();
    describe_gpus(&abilities);
    describe_settings();
    if (report_end())
        return EXIT_SUCCESS;
    fprintf(stderr, TOOL ": cannot write the report: %s\n", strerror(errno));
    return EXIT_FAILURE;
}

static int refuse(const char *argument)
{
    fprintf(stderr, TOOL ": unknown argument %s; see " TOOL " --help\n", argument);
    return 2;
}

int main(int argc, char **argv)
{
    bool json = false;
    bool check = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--json") == 0)
            json = true;
        else if (strcmp(argv[i], "--check") == 0)
            check = true;
        else if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return fputs(usage, stdout) == EOF;
        else if (strcmp(argv[i], "--version") == 0 || strcmp(argv[i], "-V") == 0)
            return puts(TOOL " (Ferry) " FERRY_VERSION) == EOF;
        else
            return refuse(argv[i]);
    }
    settings_load(TOOL);
    if (check)
        return check_pairs(json) ? EXIT_SUCCESS : EXIT_FAILURE;
    return describe(json);
}
