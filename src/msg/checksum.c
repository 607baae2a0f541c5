#include "msg/checksum.h"

#include <string.h>

#define PIECE_WORDS 8192

// One-to-one in either argument, so a change within one word always changes the sum.
static uint64_t absorb(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return sum ^ sum >> 32;
}

uint64_t checksum_of(const struct msg_buffer *buffer, size_t length)
{
    static uint64_t piece[PIECE_WORDS];
    uint64_t sum = absorb(1, length);
    for (size_t done = 0; done < length; done += sizeof(piece)) {
        size_t bytes = min_size(sizeof(piece), length - done);
        size_t words = round_up(bytes, sizeof(sum)) / sizeof(sum);
        piece[words - 1] = 0;
        buffer->access->read(buffer, done, piece, bytes);
        for (size_t i = 0; i < words; i++)
            sum = absorb(sum, piece[i]);
    }
    return sum;
}
