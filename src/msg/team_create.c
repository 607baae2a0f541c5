// The messages' context and tag are hashes of the list and the key. So agreements on several
// threads keep apart, and a PE whose list differs takes no part: the others wait for it.
#include "msg/team_create.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/failure.h"
#include "base/log.h"
#include "base/mix.h"
#include "msg/context.h"
#include "msg/msg.h"

struct agreement {
    LIST_ENTRY(agreement) link;
    const char *call;
    struct members members;
    uint64_t context;
    int tag;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, agreement) under_way;

static enum status check_pe(const char *call, const int *pes, int rank, const bool *is_listed)
{
    if (pes[rank] < 0 || pes[rank] >= job.n_pes)
        return status_fail(STATUS_INVALID, call, "pes[%d] is %d, which is out of range (0..%d)",
                           rank, pes[rank], job.n_pes - 1);
    if (is_listed[pes[rank]])
        return status_fail(STATUS_INVALID, call, "PE %d is in the list twice; name each once",
                           pes[rank]);
    return STATUS_OK;
}

// Also finds this PE's rank.
static enum status check_list(const char *call, struct members *members)
{
    bool *is_listed = must_allocate((size_t)job.n_pes, sizeof(bool));
    enum status status = STATUS_OK;
    for (int rank = 0; rank < members->size; rank++) {
        if ((status = check_pe(call, members->pes, rank, is_listed)))
            break;
        is_listed[members->pes[rank]] = true;
        if (members->pes[rank] == job.pe)
            members->rank = rank;
    }
    free(is_listed);
    if (!status && members->rank < 0)
        return status_fail(STATUS_INVALID, call,
                           "this PE (%d) is not in the list; only the members make this call",
                           job.pe);
    return status;
}

static uint64_t hash_of(uint64_t seed, struct members members, uint64_t key)
{
    uint64_t hash = mix(mix(seed, (uint64_t)members.size), key);
    for (int rank = 0; rank < members.size; rank++)
        hash = mix(hash, (uint64_t)members.pes[rank]);
    return hash;
}

// Returns false if another thread is in the same agreement.
static bool try_enter(struct agreement *agreement)
{
    pthread_mutex_lock(&lock);
    const struct agreement *same = LIST_FIRST(&under_way);
    while (same && (same->context != agreement->context || same->tag != agreement->tag))
        same = LIST_NEXT(same, link);
    if (!same)
        LIST_INSERT_HEAD(&under_way, agreement, link);
    pthread_mutex_unlock(&lock);
    return !same;
}

static void leave(struct agreement *agreement)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(agreement, link);
    pthread_mutex_unlock(&lock);
}

static struct msg_envelope envelope_for(const struct agreement *agreement, int distance)
{
    struct members members = agreement->members;
    int pe = members.pes[(members.rank + distance + members.size) % members.size];
    return (struct msg_envelope){agreement->context, agreement->tag, pe, members.rank};
}

// One step of a dissemination, which returns whether it succeeded. Other members may have gone on
// from what this one has sent, so to give up makes the job fail.
static bool shift(const struct agreement *agreement, int distance, void *out, void *in,
                  size_t length)
{
    if (job_has_failed())
        return false;
    const char *call = agreement->call;
    struct msg_envelope to = envelope_for(agreement, distance);
    struct msg_envelope from = envelope_for(agreement, -distance);
    struct msg_buffer source = msg_host_buffer(call, out, length);
    struct msg_buffer dest = msg_host_buffer(call, in, length);
    uint64_t send = SHMEMX_MSG_REQUEST_NULL, receive = SHMEMX_MSG_REQUEST_NULL;
    enum status status = msg_receive(&dest, &from, MSG_FOREGROUND, &receive)
        ?: msg_send(&source, &to, MSG_FOREGROUND, &send) ?: msg_wait(call, &receive, NULL) ?: msg_wait(call, &send, NULL);
    if (status)
        msg_fail_job(status);
    return !status;
}

// A member may hear from another by two ways, which changes neither an AND nor a maximum.
static struct slot_mask and_over_list(void *argument, struct slot_mask mask)
{
    struct agreement *agreement = argument;
    struct slot_mask theirs;
    for (int distance = 1; distance < agreement->members.size &&
                           shift(agreement, distance, &mask, &theirs, sizeof(mask));
         distance *= 2) {
        for (size_t word = 0; word < COUNT_OF(mask.words); word++)
            mask.words[word] &= theirs.words[word];
        mask.windows &= theirs.windows;
    }
    return mask;
}

static uint64_t max_over_list(void *argument, uint64_t word)
{
    struct agreement *agreement = argument;
    uint64_t theirs;
    for (int distance = 1; distance < agreement->members.size &&
                           shift(agreement, distance, &word, &theirs, sizeof(word));
         distance *= 2)
        word = word > theirs ? word : theirs;
    return word;
}

enum status team_create(const char *call, const int *pes, int size, uint64_t key,
                        struct team **team)
{
    struct agreement agreement = {.call = call, .members = {size, -1, pes}};
    enum status status = check_list(call, &agreement.members);
    if (status)
        return status;
    agreement.context = MSG_AGREEMENT_CONTEXT | hash_of(1, agreement.members, key);
    agreement.tag = (int)(hash_of(UINT64_MAX, agreement.members, key) >> 33);
    if (!try_enter(&agreement))
        return status_fail(STATUS_INVALID, call,
                           "another thread is making a team with this list and key (%" PRIu64
                           "); give each its own key",
                           key);
    int slot =
        slot_agree(&(struct slot_search){PREDEFINED_SLOTS, CREATED_SLOTS, size, agreement.context,
                                         and_over_list, &agreement, max_over_list});
    leave(&agreement);
    if (slot < 0)
        return failure_status(call) ?: slot_shortage(call);
    *team = team_open(slot, pes, 0, 1, size);
    return STATUS_OK;
}
