// Secret keys, and the keyed hash (SipHash-2-4) that proves one without showing it.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct key {
    uint64_t words[2];
};

uint64_t key_hash(struct key key, const void *bytes, size_t length);

// Folds text of any length into a key.
struct key key_from_text(const char *text);

// Fills `bytes` from the kernel's generator. Failure is fatal.
void random_fill(void *bytes, size_t length);
