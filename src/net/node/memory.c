// The file that the PEs of a node share. It begins with the mailboxes, and grows by a queue for
// each link. Only the two ends of a link map its queue. Between opening and closing, any thread may
// call this.
#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/failure.h"
#include "base/memory_file.h"
#include "boot/boot.h"
#include "net/node/queue.h"

struct directory {
    _Atomic uint32_t queues; // how many have been created
    struct mailbox mailboxes[];
};

static struct {
    int file;
    struct directory *directory;
    uint32_t endpoints; // of each PE
} shared;

static size_t whole_pages(size_t bytes)
{
    return round_up(bytes, (size_t)getpagesize());
}

static size_t directory_bytes(void)
{
    return whole_pages(sizeof(struct directory) +
                       (size_t)job.n_local * shared.endpoints * sizeof(struct mailbox));
}

static size_t queue_start(uint32_t number)
{
    return directory_bytes() + (number - 1) * whole_pages(sizeof(struct queue));
}

static void *map(size_t start, size_t bytes)
{
    void *base = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, shared.file, (off_t)start);
    if (base == MAP_FAILED) {
        job_fail(STATUS_NO_MEMORY, NULL,
                 "cannot map %zu bytes of address space: %s; raise `ulimit -v`", bytes,
                 strerror(errno));
        return NULL;
    }
    // Either would allocate pages that no message has used.
    madvise(base, bytes, MADV_NOHUGEPAGE);
    madvise(base, bytes, MADV_DONTDUMP);
    return base;
}

void node_memory_open(int count)
{
    shared.endpoints = (uint32_t)count;
    shared.file = boot_descriptor_of_first(
        job.local_rank == 0 ? shared_create("ferry-links", directory_bytes()) : -1);
    shared.directory = shared.file < 0 ? NULL : map(0, directory_bytes());
}

void node_memory_close(void)
{
    if (shared.directory)
        munmap(shared.directory, directory_bytes());
    if (shared.file >= 0)
        close(shared.file);
}

struct mailbox *mailbox_at(uint32_t rank, uint32_t endpoint)
{
    if (rank >= (uint32_t)job.n_local || endpoint >= shared.endpoints)
        return NULL;
    return &shared.directory->mailboxes[rank * shared.endpoints + endpoint];
}

struct mailbox *mailbox_serving(uint32_t rank)
{
    return mailbox_at(rank, (uint32_t)job.pe % shared.endpoints);
}

uint32_t node_rank_of(int pe)
{
    uint32_t rank = 0;
    for (uint32_t count = (uint32_t)job.n_local; count > 1; count -= count / 2)
        rank += job.local_pes[rank + count / 2] <= pe ? count / 2 : 0;
    assert(job.local_pes[rank] == pe);
    return rank;
}

uint32_t queue_create(void)
{
    uint32_t number = ++shared.directory->queues;
    if (shared_grow(shared.file, queue_start(number) + sizeof(struct queue)))
        return number;
    job_fail(STATUS_NO_MEMORY, NULL, "shared memory cannot grow: %s; see `ulimit -f`",
             strerror(errno));
    return 0;
}

struct queue *queue_map(uint32_t number)
{
    return number <= shared.directory->queues ? map(queue_start(number), sizeof(struct queue))
                                              : NULL;
}

void queue_unmap(struct queue *queue)
{
    munmap(queue, sizeof(*queue));
}
