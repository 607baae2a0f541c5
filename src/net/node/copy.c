// Copies to and from a node peer's private memory by process_vm_writev and process_vm_readv. That
// is slower than a queue which the peer polls, but needs none of the peer's CPU time. Any thread
// may call this, with no lock.
//
// The kernel allows it only to a process that may trace the peer, and Ferry grants nobody that
// right. Whatever fails here is left to the queue.
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/tsan.h"
#include "boot/boot.h"
#include "net/node/queue.h"

// A peer's process number may pass to a stranger once the peer has died. That ends the job, but not
// at once if this PE was stopped, so a write needs a proof that is no older than this.
#define PROOF_LASTS (10 * MILLISECOND)
// Values of `proved_at` that are not times.
#define UNTRIED 0
#define DENIED UINT64_MAX

void node_offer_memory(struct net_endpoint *endpoint, void *base)
{
    struct node_endpoint *node = endpoint->node;
    if (!node)
        return;
    node->proof = node->mailbox->secret;
    node->mailbox->offer = (struct offer){getpid(), base, &node->proof};
}

void node_withdraw_memory(struct net_endpoint *endpoint)
{
    node_ask_for_copies(endpoint, false);
    // The proxy may yet ask once more, but a write also needs a fresh proof.
    if (endpoint->node)
        endpoint->node->proof = ~endpoint->node->mailbox->secret;
}

void node_ask_for_copies(const struct net_endpoint *endpoint, bool wanted)
{
    struct mailbox *mailbox = endpoint->node ? endpoint->node->mailbox : NULL;
    // The release publishes the offer, and pairs with the acquire in node_copy.
    if (mailbox && atomic_load_explicit(&mailbox->wants_copies, memory_order_relaxed) != wanted)
        atomic_store_explicit(&mailbox->wants_copies, wanted, memory_order_release);
}

static bool copy(pid_t process, bool is_write, void *remote, void *local, size_t length)
{
    struct iovec there = {remote, length}, here = {local, length};
    // Keeps earlier stores ahead of a write. Pairs with the acquire of a wait that sees this one.
    atomic_thread_fence(memory_order_release);
    tsan_release(TSAN_FROM_NODE);
    ssize_t copied =
        (is_write ? process_vm_writev : process_vm_readv)(process, &here, 1, &there, 1, 0);
    tsan_acquire(TSAN_FROM_NETWORK);
    return copied == (ssize_t)length;
}

// If the peer forks during a write, the parent has to keep the pages that the write has pinned.
// Linux sees to that from 5.9, and from 5.12 also for hugetlb pages.
static bool copies_survive_fork(void)
{
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "5.12") >= 0;
}

// A seccomp filter may answer the call by killing this process. And in another PID namespace, the
// peer's number may be some other process's here.
static bool may_copy(const struct mailbox *mailbox)
{
    uint64_t proof;
    return copies_survive_fork() && prctl(PR_GET_SECCOMP) == 0 &&
           copy(mailbox->offer.process, false, mailbox->offer.proof, &proof, sizeof(proof)) &&
           proof == mailbox->secret;
}

bool node_copy(const struct net_endpoint *endpoint, int pe, bool is_write, size_t offset,
               void *local, size_t length)
{
    if (!endpoint->node)
        return false;
    uint32_t rank = node_rank_of(pe);
    const struct mailbox *mailbox = mailbox_serving(rank);
    // Pairs with the release in node_ask_for_copies.
    if (likely(!atomic_load_explicit(&mailbox->wants_copies, memory_order_acquire)))
        return false;
    _Atomic uint64_t *proved_at = &endpoint->node->proved_at[rank];
    uint64_t time = *proved_at;
    if (time == UNTRIED || (is_write && time != DENIED && clock_now() - time > PROOF_LASTS))
        *proved_at = time = may_copy(mailbox) ? clock_now() : DENIED;
    return time != DENIED &&
           copy(mailbox->offer.process, is_write, mailbox->offer.base + offset, local, length);
}
