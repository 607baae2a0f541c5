// Checks a transport against every promise in net/net.h. FERRY_TRANSPORT and FERRY_TEST_NET choose
// the transport. The arguments name cases; with none, all that should succeed are run.
#include "base/settings.h"
#include "harness.h"

struct test_case {
    const char *name;
    void (*run)(void);
    bool ends_the_job;
};

static const struct test_case cases[] = {
    {"dial", all_dial_at_once, false},
    {"write", writes_of_every_size, false},
    {"read", reads_of_every_size, false},
    {"words", runs_of_words, false},
    {"edges", edges_of_regions, false},
    {"registration", registration_beside_traffic, false},
    {"device", device_memory_is_refused, false},
    {"dmabuf", useless_dmabuf_is_passed_over, false},
    {"atomics", atomics_give_old_values, false},
    {"calls", calls_of_every_size, false},
    {"optional_calls", calls_grown_and_notices, false},
    {"later", calls_put_off, false},
    {"full", full_queues_refuse, false},
    {"prefix", completion_is_a_prefix, false},
    {"sent", sent_needs_no_flush, false},
    {"order", promised_order_holds, false},
    {"self", links_to_self, false},
    {"wake", sleepers_wake, false},
    {"silence", idle_endpoints_are_silent, false},
    {"restart", everything_starts_again, false},
    {"invalid", call_found_invalid, true},
    {"range", write_out_of_range, true},
};

static void run(const struct test_case *test)
{
    if (job.pe == 0)
        printf("%s: %s\n", net.transport->name, test->name);
    fflush(stdout);
    memset(harness.target, 0, ARENA_BYTES);
    harness.patience = 20;
    serve_with(NULL);
    test->run();
    meet();
}

static const struct test_case *case_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (strcmp(cases[i].name, name) == 0)
            return &cases[i];
    fprintf(stderr, "there is no case '%s'\n", name);
    exit(2);
}

int main(int argc, char **argv)
{
    settings_load("conformance");
    boot_start("conformance");
    harness_start();
    for (size_t i = 0; argc == 1 && i < COUNT_OF(cases); i++)
        if (!cases[i].ends_the_job)
            run(&cases[i]);
    for (int i = 1; i < argc; i++)
        run(case_named(argv[i]));
    harness_stop();
    boot_stop();
    return 0;
}
