// ferry-bench's command line.
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ferry_moe.h>

#include "bench.h"

#define MOST_EXTENT (1 << 20)

extern const char version[]; // CMake writes it

static const char usage[] =
    "Usage: ferryrun -n 2 ferry-bench [OPTION...] [TEXT...]\n"
    "PE 0 operates on the last PE, except in collectives, streams and MoE. All data is checked.\n"
    "  TEXT            measure only the figures whose names contain one of these. MoE's are\n"
    "                  measured only for a TEXT such as moe, 'moe decode' or 'moe prefill'\n"
    "  --seconds S     the least time for each figure (0.2)\n"
    "  --json          print one JSON object for each figure\n"
    "  --cpu           run kernels on the CPU executor even if there is a GPU\n"
    "  --help, --version\n"
    "For MoE:\n"
    "  --tokens N      on each PE (128 for decode, 4096 for prefill)\n"
    "  --hidden N (7168), --experts N (256), --topk N (8)\n"
    "  --routing FILE  the experts that tokens choose: [tokens, topk] integers from numpy.save\n"
    "To measure the network on one machine, set FERRY_DIRECT=0 or pass --nodes 1,1 to ferryrun.\n";

struct options options = {.seconds = 0.2, .moe = {.hidden = 7168, .experts = 256, .topk = 8}};

static bool refuse(const char *cause)
{
    fprintf(stderr, "ferry-bench: %s\n", cause);
    return false;
}

static bool read_seconds(void)
{
    char *end;
    options.seconds = strtod(optarg, &end);
    return (!*end && options.seconds > 0 && options.seconds <= 3600) ||
           refuse("--seconds takes a number above 0, up to 3600");
}

static bool read_extent(const char *flag, long most, int *extent)
{
    char *end;
    long value = strtol(optarg, &end, 10);
    if (*end || value < 1 || value > most) {
        fprintf(stderr, "ferry-bench: --%s takes a whole number from 1 to %ld\n", flag, most);
        return false;
    }
    *extent = (int)value;
    return true;
}

static bool read_flag(int flag)
{
    struct moe_shape *moe = &options.moe;
    moe->is_custom |= strchr("tdekr", flag) != NULL;
    // clang-format off
    switch (flag) {
    case 's': return read_seconds();
    case 'j': options.json = true; return true;
    case 'c': options.cpu = true; return true;
    case 't': return read_extent("tokens", MOST_EXTENT, &moe->tokens);
    case 'd': return read_extent("hidden", MOST_EXTENT, &moe->hidden);
    case 'e': return read_extent("experts", MOST_EXTENT, &moe->experts);
    case 'k': return read_extent("topk", FERRY_MOE_MAX_TOPK, &moe->topk);
    case 'r': moe->routing = optarg; return true;
    default: fputs(usage, stderr); return false;
    }
    // clang-format on
}

static bool flags_agree(void)
{
    bool asks_for_moe = false;
    for (int i = 0; i < options.n_filters; i++)
        asks_for_moe |= strstr(options.filters[i], "moe") != NULL;
    if (options.moe.is_custom && !asks_for_moe)
        return refuse("a shape or a routing is for MoE's figures; add the TEXT moe");
    return options.moe.routing || options.moe.topk <= options.moe.experts ||
           refuse("--topk is more than --experts");
}

int parse_options(int argc, char **argv)
{
    static const struct option flags[] = {{"seconds", required_argument, NULL, 's'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"cpu", no_argument, NULL, 'c'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {"tokens", required_argument, NULL, 't'},
                                          {"hidden", required_argument, NULL, 'd'},
                                          {"experts", required_argument, NULL, 'e'},
                                          {"topk", required_argument, NULL, 'k'},
                                          {"routing", required_argument, NULL, 'r'},
                                          {NULL, 0, NULL, 0}};
    for (int flag; (flag = getopt_long(argc, argv, "hV", flags, NULL)) != -1;) {
        if (flag == 'V')
            return printf("ferry-bench (Ferry) %s\n", version) < 0;
        if (flag == 'h')
            return fputs(usage, stdout) < 0;
        if (!read_flag(flag))
            return 2;
    }
    options.filters = argv + optind;
    options.n_filters = argc - optind;
    return flags_agree() ? -1 : 2;
}
