// Within a node, a round trip is a store that the peer answers with another, and bulk data is a
// copy into the peer's memory. The PEs map that memory here, so that they can be measured even if a
// broken link keeps the library from starting.
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory_file.h"
#include "check.h"
#include "info.h"
#include "links.h"
#include "medium.h"

// The two counts publish nothing else, so all access to them is relaxed.
struct mailbox {
    _Alignas(CACHE_LINE) _Atomic uint64_t pings; // raised by the peer whose turn it is
    _Alignas(CACHE_LINE) _Atomic uint64_t pongs; // raised to match by the owner
    _Alignas(CACHE_LINE) char inbox[BULK_BYTES];
};

static struct mailbox **mailboxes; // by PE

static void map_mailbox(int pe, int descriptor, void *unused)
{
    (void)unused;
    mailboxes[pe] =
        mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (mailboxes[pe] == MAP_FAILED)
        fatal(TOOL, "cannot map the shared memory of PE %d: %s; raise `ulimit -v`", pe,
              strerror(errno));
}

void node_medium_open(void)
{
    mailboxes = must_allocate((size_t)job.n_pes, sizeof(struct mailbox *));
    int descriptor = shared_create("ferry-check", sizeof(struct mailbox));
    map_mailbox(job.pe, descriptor, NULL);
    memset(mailboxes[job.pe]->inbox, 0, BULK_BYTES); // so that it lies on this PE's NUMA node
    boot_share_descriptor(descriptor, map_mailbox, NULL);
    close(descriptor);
}

void node_medium_close(void)
{
    for (int i = 0; i < job.n_local; i++)
        munmap(mailboxes[job.local_pes[i]], sizeof(struct mailbox));
    free((void *)mailboxes);
}

// It needs no deadline, as the death of a peer ends the job.
static void ping(int peer)
{
    struct mailbox *box = mailboxes[peer];
    uint64_t count = atomic_fetch_add_explicit(&box->pings, 1, memory_order_relaxed) + 1;
    links_note_activity();
    while (atomic_load_explicit(&box->pongs, memory_order_relaxed) != count)
        links_pause();
}

static void answer_ping(void)
{
    static uint64_t answered;
    struct mailbox *box = mailboxes[job.pe];
    if (atomic_load_explicit(&box->pings, memory_order_relaxed) == answered) {
        links_pause();
        return;
    }
    atomic_store_explicit(&box->pongs, ++answered, memory_order_relaxed);
    links_note_activity();
}

static void copy_bulk(int peer, size_t bytes)
{
    for (size_t done = 0; done < bytes; done += BULK_BYTES) {
        memcpy(mailboxes[peer]->inbox, exposed.source, min_size(BULK_BYTES, bytes - done));
        atomic_signal_fence(memory_order_seq_cst); // or the compiler could keep only the last copy
    }
}

static bool compare(int peer, size_t bytes)
{
    return take_inbox(mailboxes[peer]->inbox, bytes);
}

const struct medium node_medium = {ping, copy_bulk, compare, answer_ping, links_sleep};
