// The challenge and response by which the two ends of a new socket prove a key to each other.
// Wire-up (boot/listener.c) and links (net/connect/initiator.c and acceptor.c) open their sockets
// with it.
//
//   initiator                          acceptor
//   hello: nonce, the parties     ->
//                                 <-   challenge: nonce     (the initiator now trusts the acceptor)
//   request                       ->                        (the acceptor now trusts the initiator)
//                                 <-   answer
//
// Each message ends with a tag: a keyed hash of its number, its body and the tag before it. So the
// key never travels, and a message cannot be replayed on another socket, in the other direction, to
// another PE or for another purpose. A request or an answer goes only to a peer that has proved the
// key, and only a hello with a valid tag gets a challenge. What follows on the socket is not
// protected.
//
// Nothing here blocks. One thread at a time may use a challenge.
#pragma once

#include <stdbool.h>

#include "socket/key.h"

#define CHALLENGE_MAGIC "Fry1" // begins each message, so that another protocol shows at once
#define CHALLENGE_MAGIC_BYTES 4
#define CHALLENGE_NONCE_BYTES 16
#define CHALLENGE_BODY_MAX 520
// The length of a message whose body has so many bytes.
#define CHALLENGE_MESSAGE_BYTES(body) (CHALLENGE_MAGIC_BYTES + (body) + sizeof(struct key))

// Which PE connects to which, and for what.
struct parties {
    int32_t initiator;
    int32_t acceptor;
    uint32_t purpose;
};

struct challenge_hello {
    uint8_t nonce[CHALLENGE_NONCE_BYTES];
    struct parties parties;
};

enum challenge_step {
    STEP_HELLO,
    STEP_CHALLENGE,
    STEP_REQUEST,
    STEP_ANSWER
};

struct challenge {
    struct key key;
    struct parties parties;   // an acceptor learns the initiator and purpose from the hello
    enum challenge_step step; // the message that is due
    struct key last_tag;
    size_t received; // bytes of `message`
    uint8_t message[CHALLENGE_MESSAGE_BYTES(CHALLENGE_BODY_MAX)];
};

enum challenge_status {
    CHALLENGE_PENDING, // ask again when the socket is readable
    CHALLENGE_DONE,
    // errno is the socket's, ECONNRESET if the other end has closed, or EKEYREJECTED if that end
    // lacks the key or is not the PE that was meant.
    CHALLENGE_FAILED
};

// The initiator sends its hello. Returns false, with errno set, if it cannot.
bool challenge_initiate(struct challenge *challenge, int socket, struct key key,
                        struct parties parties);
// The initiator's further steps: sends `request` once the challenge has come. When it is done,
// `answer` has been filled.
enum challenge_status challenge_receive_answer(struct challenge *challenge, int socket,
                                               const void *request, size_t request_length,
                                               void *answer, size_t answer_length);

// The acceptor, which is `pe`, gets ready for a hello.
void challenge_expect(struct challenge *challenge, struct key key, int pe);
// The acceptor's further steps. When it is done, `request` has been filled and an answer is due.
enum challenge_status challenge_receive_request(struct challenge *challenge, int socket,
                                                void *request, size_t length);
// Returns false, with errno set, if the answer cannot be sent.
bool challenge_answer(struct challenge *challenge, int socket, const void *answer, size_t length);
