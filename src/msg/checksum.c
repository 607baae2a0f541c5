#include "msg/checksum.h"

#include <assert.h>
#include <string.h>

#include "base/mix.h"

#define PIECE_WORDS 8192

uint64_t checksum_of(const struct msg_buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    static uint64_t piece[PIECE_WORDS];
    uint64_t sum = mix(1, length);
    for (size_t done = 0; done < length; done += sizeof(piece)) {
        size_t bytes = min_size(sizeof(piece), length - done);
        size_t words = round_up(bytes, sizeof(sum)) / sizeof(sum);
        piece[words - 1] = 0;
        msg_buffer_read(buffer, done, piece, bytes);
        for (size_t i = 0; i < words; i++)
            sum = mix(sum, piece[i]);
    }
    return sum;
}
