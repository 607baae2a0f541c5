// counts_PART_ptx CASE...: runs the cases in one job. Each PE is on its first visible GPU.
#include <cstdarg>

#include "counts.h"

static char subject[128];
static int failures;

void counting(const char *format, ...) // NOLINT(cert-dcl50-cpp): the compiler checks the arguments
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject, sizeof(subject), format, arguments);
    va_end(arguments);
}

void check_limit(const char *what, double value, const char *relation, double limit, bool holds)
{
    failures += !holds;
    if (!holds || shmem_my_pe() == 0)
        printf("PE %d: %s: %s is %.9g, and has to be %s %.9g%s\n", shmem_my_pe(), subject, what,
               value, relation, limit, holds ? "" : ": FAILED");
}

static void run(const test_case *test)
{
    counting("%s", test->name);
    test->run();
    shmem_barrier_all();
    CHECK_EQUAL(failures, 0);
}

int main(int argc, char **argv)
{
    cases_choose(argc, argv, 0);
    CHECK(getenv("FERRY_STATS"));
    setvbuf(stdout, nullptr, _IOLBF, 0);
    ferry_ptx_stop_timer();
    shmem_init();
    cases_run(run);
    shmem_finalize();
    return 0;
}
