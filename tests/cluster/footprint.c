// Prints one line for the script footprint: what the mean PE holds after start-up, and after it has
// written to every other PE.
#include <shmem.h>
#include <string.h>
#include <time.h>

#include "support/check.h"
#include "support/descriptors.h"

#define BULK_BYTES (1 << 20)

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

// The PE's own pages and its share of shared memory, without the code of libraries.
static double kibibytes(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    CHECK(file);
    double sum = 0;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (strncmp(line, "Pss_Anon:", 9) == 0 || strncmp(line, "Pss_Shmem:", 10) == 0)
            sum += strtod(strchr(line, ':') + 1, NULL);
    fclose(file);
    return sum;
}

static void write_to_all(char *buffer, size_t bytes)
{
    for (int distance = 1; distance < shmem_n_pes(); distance++)
        shmem_putmem_nbi(buffer, buffer + BULK_BYTES, bytes,
                         (shmem_my_pe() + distance) % shmem_n_pes());
    shmem_barrier_all();
}

int main(void)
{
    static double own[6];
    static double sums[6];
    double start = now();
    shmem_init();
    own[0] = (now() - start) * 1000;
    own[1] = count_descriptors();
    own[2] = kibibytes();

    char *buffer = shmem_malloc(2 * (size_t)BULK_BYTES);
    CHECK(buffer);
    memset(buffer, 1, 2 * (size_t)BULK_BYTES);
    shmem_barrier_all();
    double buffer_kibibytes = 2.0 * BULK_BYTES / 1024;
    write_to_all(buffer, 8);
    own[3] = count_descriptors();
    own[4] = kibibytes() - buffer_kibibytes;
    shmem_barrier_all();
    write_to_all(buffer, BULK_BYTES);
    own[5] = kibibytes() - buffer_kibibytes;

    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, sums, own, 6);
    for (int i = 0; i < 6 && shmem_my_pe() == 0; i++)
        printf("%.0f%c", sums[i] / shmem_n_pes(), i == 5 ? '\n' : ' ');
    shmem_finalize();
    return 0;
}
