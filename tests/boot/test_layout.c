#include "boot/boot.h"
#include "boot/layout.h"
#include "boot/unit.h"

static void groups_are_numbered_by_their_lowest_pes(void **state)
{
    (void)state;
    const uint64_t machines[] = {9, 2, 9, 2, 9, 5};
    const uint64_t nodes[] = {90, 20, 11, 20, 90, 50};
    const int cpus[] = {0, 0, 3, 1, 3, 7};
    struct whereabouts all[COUNT_OF(nodes)] = {0};
    for (size_t pe = 0; pe < COUNT_OF(all); pe++) {
        all[pe].machine.words[0] = machines[pe];
        all[pe].node.words[1] = nodes[pe];
        CPU_SET(cpus[pe], &all[pe].cpus);
    }
    job = (struct job){.pe = 4, .n_pes = COUNT_OF(all)};
    layout_derive(all);

    const int node_of[] = {0, 1, 2, 1, 0, 3};
    const int machine_of[] = {0, 1, 0, 1, 0, 2};
    const int local_pes[] = {0, 4};
    assert_int_equal(job.n_nodes, 4);
    assert_memory_equal(job.node_of, node_of, sizeof node_of);
    assert_int_equal(job.n_machines, 3);
    assert_memory_equal(job.machine_of, machine_of, sizeof machine_of);
    assert_int_equal(job.n_local, 2);
    assert_memory_equal(job.local_pes, local_pes, sizeof local_pes);
    assert_int_equal(job.local_rank, 1);
    assert_int_equal(job.machine_pes, 3);
    assert_int_equal(job.machine_cpus, 2);
    assert_int_equal(job.own_cpus, 1);
    layout_free();
}

int test_layout(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(groups_are_numbered_by_their_lowest_pes)};
    return cmocka_run_group_tests_name("layout", tests, NULL, NULL);
}
