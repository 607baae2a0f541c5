// Runs every case, or the one that the argument names.
#include "faults/cases.h"

#include <string.h>

static struct failure_case *cases;

void case_register(struct failure_case *failure)
{
    failure->next = cases;
    cases = failure;
}

int main(int argc, char **argv)
{
    int ran = 0, wrong = 0;
    for (const struct failure_case *each = cases; each; each = each->next) {
        if (argc > 1 && strcmp(argv[1], each->name) != 0)
            continue;
        ran++;
        int status = forked_job_run(each->job);
        if (status == each->status && forked_job_said(each->message))
            continue;
        fprintf(stderr, "%s: wanted status %d and \"%s\", but got %d and:\n%s", each->name,
                each->status, each->message, status, forked_output);
        wrong++;
    }
    fprintf(stderr, "%d cases, %d wrong\n", ran, wrong);
    return !ran || wrong;
}
