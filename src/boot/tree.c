#include "boot/tree.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/log.h"
#include "boot/boot.h"
#include "boot/wait.h"

struct neighbour {
    int pe;
    int socket;
};

// Goes to the parent, and is followed by `count` records: each a PE's number and its `size` bytes.
struct header {
    uint64_t size;
    uint32_t kind;
    uint32_t count;
};

static struct neighbour neighbours[TREE_MAX_NEIGHBOURS];
static int n_neighbours;

void tree_add(int pe, int socket)
{
    assert(n_neighbours < TREE_MAX_NEIGHBOURS);
    neighbours[n_neighbours++] = (struct neighbour){pe, socket};
}

void tree_close(void)
{
    while (n_neighbours)
        close(neighbours[--n_neighbours].socket);
}

// Both do nothing in a failed job. So a PE passes on no record that it has not received.
static void send_to(const struct neighbour *neighbour, const void *bytes, size_t length)
{
    if (!job_has_failed() && !boot_send(neighbour->socket, bytes, length))
        boot_report_failure(NULL, neighbour->pe);
}

static void receive_from(const struct neighbour *neighbour, void *bytes, size_t length)
{
    if (!job_has_failed() && !boot_receive(neighbour->socket, bytes, length))
        boot_report_failure(NULL, neighbour->pe);
}

static void check_same_step(const struct header *own, const struct header *theirs, int pe)
{
    if (own->kind != theirs->kind) {
        bool stopping = own->kind == EXCHANGE_STOP;
        job_fail(STATUS_INVALID, NULL,
                 "PE %d is finalizing or exiting while PE %d waits for it in a collective call; "
                 "every PE has to make the same collective calls",
                 stopping ? job.pe : pe, stopping ? pe : job.pe);
    } else if (own->size != theirs->size || theirs->count > (uint32_t)job.n_pes - own->count) {
        job_fail(STATUS_INVALID, NULL,
                 "PE %d is in a different collective call; every PE has to make the same "
                 "collective calls in the same order",
                 pe);
    }
}

static void sort_records(const char *records, size_t size, char *all)
{
    for (int i = 0; i < job.n_pes && size; i++, records += sizeof(int) + size) {
        int pe = 0;
        memcpy(&pe, records, sizeof pe);
        if (pe < 0 || pe >= job.n_pes)
            job_fail(STATUS_SYSTEM, NULL,
                     "wire-up received a record of PE %d, which is not in the job", pe);
        else
            memcpy(all + (size_t)pe * size, records + sizeof pe, size);
    }
}

static void gather_up(enum exchange kind, const void *mine, size_t size, void *all)
{
    size_t record_size = sizeof(int) + size;
    struct header *header = must_allocate(1, sizeof *header + (size_t)job.n_pes * record_size);
    char *records = (char *)(header + 1);
    *header = (struct header){size, kind, 1};
    memcpy(records, &job.pe, sizeof(int));
    if (size)
        memcpy(records + sizeof(int), mine, size);
    for (int child = job.pe != 0; child < n_neighbours; child++) {
        struct header theirs = *header;
        receive_from(&neighbours[child], &theirs, sizeof theirs);
        if (!job_has_failed())
            check_same_step(header, &theirs, neighbours[child].pe);
        if (job_has_failed())
            break;
        receive_from(&neighbours[child], records + header->count * record_size,
                     theirs.count * record_size);
        header->count += theirs.count;
    }
    if (job.pe == 0)
        sort_records(records, size, all);
    else
        send_to(&neighbours[0], header, sizeof *header + header->count * record_size);
    free(header);
}

static void pass_down(void *bytes, size_t length)
{
    if (job.pe != 0)
        receive_from(&neighbours[0], bytes, length);
    for (int child = job.pe != 0; child < n_neighbours; child++)
        send_to(&neighbours[child], bytes, length);
}

void tree_exchange(enum exchange kind, const void *mine, size_t size, void *all)
{
    assert(job.pe == 0 || n_neighbours > 0 || job_has_failed());
    boot_wait_begin();
    gather_up(kind, mine, size, all);
    char release = 0;
    if (size)
        pass_down(all, (size_t)job.n_pes * size);
    else
        pass_down(&release, 1);
    for (size_t pe = 0; size && job_has_failed() && pe < (size_t)job.n_pes; pe++)
        memmove((char *)all + pe * size, mine, size);
}
