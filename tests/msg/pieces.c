// Checks how many pieces a receiver asks for, and in which order. Its receives are in the
// foreground, so they advance only inside its own calls, and no check depends on a timing.
#include <signal.h>
#include <unistd.h>

#include "base/failure.h"
#include "msg/pattern.h"
#include "msg/peer.h"
#include "msg/progress.h"

#define OFFERED (LONGEST_EAGER + 1)
#define VAST (64 * MIB)

static char *no_gpu(const struct msg_buffer *buffer, int pe, struct symmetric at, size_t length)
{
    (void)buffer, (void)pe, (void)at, (void)length;
    return NULL;
}

static uint64_t start_receive(char *dest, size_t capacity, int tag)
{
    static const struct msg_access access = {.gpu_address = no_gpu};
    struct msg_buffer buffer = {.data = dest,
                                .length = capacity,
                                .at = symmetric_lookup(dest, capacity),
                                .access = &access,
                                .call = "test",
                                .is_host = true};
    uint64_t request;
    CHECK(!msg_receive(&buffer, &(struct msg_envelope){.tag = tag}, MSG_FOREGROUND, &request));
    return request;
}

static void overtake(char *source, char *dest, size_t length, int name)
{
    if (me == 0) {
        pattern_fill(source, VAST + length, name);
        shmemx_msg_request_t vast = shmemx_msg_send_nb(source, VAST, 1, 1);
        shmemx_msg_recv(NULL, 0, 0, 1, NULL);
        shmemx_msg_send(source + VAST, length, 2, 1);
        shmemx_msg_wait(&vast, NULL);
        return;
    }
    memset(dest + VAST / 2, UNTOUCHED, VAST / 2 + length);
    shmemx_msg_probe(1, 0, NULL);
    shmemx_msg_send(NULL, 0, 0, 0);
    shmemx_msg_probe(2, 0, NULL);
    uint64_t vast = start_receive(dest, VAST, 1);
    CHECK(!msg_test("test", &vast, NULL) && vast);
    msg_finish("test", start_receive(dest + VAST, length, 2), NULL);
    CHECK(is_untouched(dest + VAST / 2, VAST / 2));
    msg_finish("test", vast, NULL);
    CHECK(pattern_holds(dest, VAST + length, name));
}

CASE(pieces_of_a_vast_message_let_others_by)
{
    const size_t lengths[] = {OFFERED, MIB + 1, 100, OFFERED};
    char *memories[] = {untouched(VAST + 2 * MIB), shmem_malloc(VAST + 2 * MIB)};
    for (int kinds = 0; kinds < 4; kinds++)
        overtake(memories[kinds / 2], memories[kinds % 2], lengths[kinds], kinds);
    shmem_free(memories[1]);
    free(memories[0]);
}

static size_t pieces_asked_for(void)
{
    progress_lock();
    while (progress_step())
        continue;
    size_t count = peers[0].gets.count + peers[0].pulls.count;
    progress_unlock();
    return count;
}

#define MANY 100
#define STORED 900

static void receive_from_stopped(int pid, char *dest)
{
    uint64_t receives[MANY];
    shmemx_msg_status_t status;
    shmemx_msg_probe(MANY - 1, 0, NULL);
    CHECK(kill(pid, SIGSTOP) == 0);
    await_stopped(pid);
    for (int i = 0; i < MANY; i++)
        receives[i] = start_receive(dest + i * STORED, STORED, i);
    size_t count = pieces_asked_for();
    CHECK(kill(pid, SIGCONT) == 0);
    CHECK_EQUAL(count, MANY);
    for (int i = 0; i < MANY; i++) {
        msg_finish("test", receives[i], &status);
        CHECK(pattern_holds(dest + i * STORED, STORED, 3));
    }
}

// The sender is stopped, so no round trip can end before the last piece is asked for.
CASE(network_carries_many_payloads_at_once)
{
    static int pid;
    shmemx_msg_request_t sends[MANY];
    char *memories[] = {untouched(MIB), shmem_malloc(MIB)};
    shmem_int_p(&pid, getpid(), 1 - me);
    shmem_barrier_all();
    for (int kinds = 0; kinds < 4; kinds++) {
        char *source = memories[kinds / 2], *dest = memories[kinds % 2];
        if (me == 1) {
            receive_from_stopped(pid, memset(dest, UNTOUCHED, MIB));
            continue;
        }
        pattern_fill(source, OFFERED, 3);
        for (int i = 0; i < MANY; i++)
            sends[i] = shmemx_msg_send_nb(source, OFFERED, i, 1);
        for (int i = 0; i < MANY; i++)
            shmemx_msg_wait(&sends[i], NULL);
    }
    shmem_free(memories[1]);
    free(memories[0]);
}

// The payloads of the ring's first lap are full of the second lap's stamp.
CASE(old_payload_is_no_record)
{
    static uint16_t stamps[LONGEST_SHORT / sizeof(uint16_t)];
    for (size_t i = 0; i < COUNT_OF(stamps); i++)
        stamps[i] = 0x8001;
    for (int i = 0; i < 10000; i++) {
        size_t length = i < 31 ? sizeof(stamps) : 0;
        shmemx_msg_send(stamps, length, 0, me);
        shmemx_msg_recv(stamps, length, 0, me, NULL);
        CHECK(!shmemx_msg_try_probe(ANY_TAG, ANY_PE, NULL));
    }
}

static void fail_to_read(const struct msg_buffer *buffer, size_t offset, void *host, size_t length)
{
    (void)offset;
    memset(host, 0, length);
    job_fail(STATUS_SYSTEM, buffer->call, "cannot copy from the GPU");
}

// What is left of a short message whose copy has failed does not pass for the message.
CASE(failed_copy_is_no_message)
{
    static const struct msg_access access = {.read = fail_to_read, .gpu_address = no_gpu};
    char word[8];
    shmemx_errors_return(1);
    if (me == 0) {
        shmemx_msg_send(NULL, 0, 1, 1);
        shmemx_msg_recv(NULL, 0, 1, 1, NULL);
        struct msg_buffer buffer = {word, sizeof(word), .access = &access, .call = "test"};
        uint64_t request;
        CHECK_EQUAL(msg_send(&buffer, &(struct msg_envelope){.pe = 1}, MSG_FOREGROUND, &request),
                    STATUS_SYSTEM);
    } else {
        shmemx_msg_recv(NULL, 0, 1, 0, NULL);
        shmemx_msg_send(NULL, 0, 1, 0);
        shmemx_msg_recv(word, sizeof(word), 0, 0, NULL);
        CHECK_EQUAL(shmemx_error(), SHMEMX_ERROR_PEER_LOST);
    }
}
