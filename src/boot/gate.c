#include "boot/gate.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"

#define MAX_CALLERS 16
// When every seat is taken, a caller that has sat this long makes way. A real one calls again.
#define SEAT_TIME (100 * MILLISECOND)

// The two roles sign differently, so that neither's proof can be played back as the other's.
enum role {
    CALLER = 1,
    GATE
};

struct nonces {
    uint64_t caller[2];
    uint64_t gate[2];
};

struct challenge {
    uint64_t nonce[2];
    uint64_t proof;
};

// All that a caller sends. The challenge comes back after the nonce.
struct plea {
    uint64_t nonce[2];
    uint64_t proof;
    struct greeting greeting;
};

struct caller {
    int stream;
    uint64_t since;
    size_t received;
    struct plea plea;
    struct nonces nonces;
};

struct gate {
    int listener;
    struct key key;
    int n_callers;
    struct caller callers[MAX_CALLERS]; // oldest first
};

static uint64_t sign(struct key key, enum role role, const struct nonces *nonces)
{
    struct {
        uint64_t role;
        struct nonces nonces;
    } text = {role, *nonces};
    return key_hash(key, &text, sizeof text);
}

struct gate *gate_open(const struct place *place, struct key key)
{
    int listener = stream_listen(place);
    if (listener < 0)
        return NULL;
    struct gate *gate = must_allocate(1, sizeof *gate);
    gate->listener = listener;
    gate->key = key;
    return gate;
}

void gate_close(struct gate *gate)
{
    if (!gate)
        return;
    for (int i = 0; i < gate->n_callers; i++)
        close(gate->callers[i].stream);
    close(gate->listener);
    free(gate);
}

struct place gate_place(const struct gate *gate)
{
    return stream_own_place(gate->listener);
}

// Frees a seat, and returns the stream that had it.
static int unseat(struct gate *gate, int seat)
{
    int stream = gate->callers[seat].stream;
    gate->n_callers--;
    memmove(&gate->callers[seat], &gate->callers[seat + 1],
            (size_t)(gate->n_callers - seat) * sizeof(struct caller));
    return stream;
}

static void seat_next_caller(struct gate *gate)
{
    if (gate->n_callers == MAX_CALLERS)
        close(unseat(gate, 0));
    int stream = stream_accept(gate->listener);
    if (stream >= 0)
        gate->callers[gate->n_callers++] = (struct caller){.stream = stream, .since = clock_now()};
    else if (is_out_of_descriptors(errno))
        fatal(NULL, "cannot accept a connection: %s; raise `ulimit -n`", strerror(errno));
}

static bool send_challenge(struct key key, struct caller *caller)
{
    struct challenge challenge;
    random_fill(challenge.nonce, sizeof challenge.nonce);
    memcpy(caller->nonces.caller, caller->plea.nonce, sizeof caller->plea.nonce);
    memcpy(caller->nonces.gate, challenge.nonce, sizeof challenge.nonce);
    challenge.proof = sign(key, GATE, &caller->nonces);
    return stream_send(caller->stream, &challenge, sizeof challenge);
}

// Reads towards the end of the plea's next field. Returns false if the caller is to be dropped.
static bool hear(struct key key, struct caller *caller)
{
    const size_t nonce_end = offsetof(struct plea, proof);
    const size_t proof_end = offsetof(struct plea, greeting);
    size_t end = sizeof(struct plea);
    if (caller->received < proof_end)
        end = caller->received < nonce_end ? nonce_end : proof_end;
    ssize_t got = recv(caller->stream, (char *)&caller->plea + caller->received,
                       end - caller->received, MSG_DONTWAIT);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    caller->received += (size_t)got;
    if (caller->received == nonce_end)
        return send_challenge(key, caller);
    if (caller->received == proof_end)
        return caller->plea.proof == sign(key, CALLER, &caller->nonces);
    return caller->received < sizeof(struct plea) || stream_send(caller->stream, "", 1);
}

// Waits for any caller, or for the listener while it can be given a seat, which comes last.
static void await_callers(const struct gate *gate, struct pollfd *inputs, uint64_t deadline)
{
    for (int i = 0; i < gate->n_callers; i++)
        inputs[i] = (struct pollfd){.fd = gate->callers[i].stream, .events = POLLIN};
    uint64_t seat_free = gate->n_callers < MAX_CALLERS ? 0 : gate->callers[0].since + SEAT_TIME;
    bool room = seat_free <= clock_now();
    inputs[gate->n_callers] = (struct pollfd){.fd = room ? gate->listener : -1, .events = POLLIN};
    poll(inputs, (nfds_t)gate->n_callers + 1,
         milliseconds_until(room || deadline < seat_free ? deadline : seat_free));
}

int gate_admit(struct gate *gate, struct greeting *greeting, uint64_t deadline)
{
    while (clock_now() < deadline) {
        struct pollfd inputs[MAX_CALLERS + 1];
        await_callers(gate, inputs, deadline);
        bool knocked = inputs[gate->n_callers].revents;
        for (int seat = gate->n_callers - 1; seat >= 0; seat--) {
            struct caller *caller = &gate->callers[seat];
            if (inputs[seat].revents && !hear(gate->key, caller)) {
                close(unseat(gate, seat));
            } else if (caller->received == sizeof(struct plea)) {
                *greeting = caller->plea.greeting;
                return unseat(gate, seat);
            }
        }
        if (knocked)
            seat_next_caller(gate);
    }
    return -1;
}

static bool plead(int stream, struct key key, const struct greeting *greeting, uint64_t deadline)
{
    struct nonces nonces;
    struct challenge challenge;
    random_fill(nonces.caller, sizeof nonces.caller);
    if (!stream_send(stream, nonces.caller, sizeof nonces.caller) ||
        !stream_receive(stream, &challenge, sizeof challenge, deadline))
        return false;
    memcpy(nonces.gate, challenge.nonce, sizeof nonces.gate);
    if (challenge.proof != sign(key, GATE, &nonces)) {
        errno = EKEYREJECTED;
        return false;
    }
    struct plea plea;
    memset(&plea, 0, sizeof plea);
    plea.proof = sign(key, CALLER, &nonces);
    plea.greeting = *greeting;
    // No deadline from here on: to give up now could leave the gate with a stream that it trusts.
    char admitted = 0;
    return stream_send(stream, &plea.proof, sizeof plea - offsetof(struct plea, proof)) &&
           stream_receive(stream, &admitted, 1, NO_DEADLINE);
}

int gate_call(const struct place *place, struct key key, const struct greeting *greeting,
              uint64_t deadline)
{
    // A crowded gate drops slow callers. One that has closed refuses the next call.
    for (int calls = 0; calls < 100; calls++) {
        int stream = stream_connect(place, deadline);
        if (stream < 0 || plead(stream, key, greeting, deadline))
            return stream;
        stream_drop(stream);
        if (errno != ECONNRESET && errno != EPIPE)
            break;
    }
    return -1;
}
