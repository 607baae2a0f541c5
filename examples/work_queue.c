// A work queue on messages. PE 0 hands out ranges of numbers to whichever PE asks next, and each
// answers with the primes in its range: a message whose length the receiver cannot know.
//
//     ferrycc examples/work_queue.c -o work_queue && ferryrun -n 4 ./work_queue
#include <shmemx.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define LIMIT 1000000
#define PRIMES_BELOW_LIMIT 78498
#define RANGE 25000

enum tag {
    TAG_RANGE,  // to a worker: the first number of its next range
    TAG_STOP,   // to a worker: there is no more
    TAG_PRIMES, // to PE 0: a range's primes, and a request for the next
};

static bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number >= 2;
}

static size_t find_primes(int first, int *primes)
{
    size_t count = 0;
    for (int number = first; number < first + RANGE; number++)
        if (is_prime(number))
            primes[count++] = number;
    return count;
}

static void work(void)
{
    int primes[RANGE]; // a message needs no symmetric memory
    size_t count = 0;
    for (;;) {
        shmemx_msg_send(primes, count * sizeof(int), TAG_PRIMES, 0);
        int first;
        shmemx_msg_status_t status;
        shmemx_msg_recv(&first, sizeof(first), SHMEMX_MSG_ANY_TAG, 0, &status);
        if (status.tag == TAG_STOP)
            return;
        count = find_primes(first, primes);
    }
}

// Receives the next answer from any worker onto the end of the list, and returns its sender.
static int receive_primes(int **primes, size_t *count)
{
    shmemx_msg_status_t status;
    shmemx_msg_probe(TAG_PRIMES, SHMEMX_MSG_ANY_PE, &status);
    int *longer = realloc(*primes, (*count + 1) * sizeof(int) + status.nbytes);
    if (!longer)
        shmem_global_exit(EXIT_FAILURE);
    shmemx_msg_recv(longer + *count, status.nbytes, TAG_PRIMES, status.pe, NULL);
    *primes = longer;
    *count += status.nbytes / sizeof(int);
    return status.pe;
}

static size_t manage(int workers)
{
    int *primes = NULL;
    size_t count = 0;
    int next = 0;
    while (workers > 0) {
        int worker = receive_primes(&primes, &count);
        if (next < LIMIT) {
            shmemx_msg_send(&next, sizeof(next), TAG_RANGE, worker);
            next += RANGE;
        } else {
            shmemx_msg_send(NULL, 0, TAG_STOP, worker);
            workers--;
        }
    }
    // With no workers, it is all left to do.
    for (int own[RANGE]; next < LIMIT; next += RANGE)
        count += find_primes(next, own);
    free(primes);
    return count;
}

int main(void)
{
    shmem_init();
    bool is_right = true;
    if (shmem_my_pe() == 0) {
        size_t count = manage(shmem_n_pes() - 1);
        is_right = count == PRIMES_BELOW_LIMIT;
        printf("%s: %zu primes below %d\n", is_right ? "verified" : "WRONG", count, LIMIT);
    } else {
        work();
    }
    shmem_finalize();
    return is_right ? EXIT_SUCCESS : EXIT_FAILURE;
}
