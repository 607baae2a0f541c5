#include "coll/slot.h"

#include <assert.h>

#include "base/failure.h"
#include "coll/control.h"

// The first few slots of each kind are large, and the world's is larger still, which lets longer
// data travel eagerly. Results never depend on which one a team gets.
#define SMALL_SLOT_BYTES ((size_t)16 << 10)
#define LARGE_SLOT_BYTES ((size_t)256 << 10)
#define WORLD_SLOT_BYTES ((size_t)2 << 20)
#define LARGE_TEAM_SLOTS (PREDEFINED_SLOTS + 2)
#define LARGE_ACTIVE_SET_SLOTS 6

static atomic_bool taken[ALL_SLOTS];

size_t slot_offset(int slot)
{
    assert(slot >= 0 && slot <= ALL_SLOTS);
    size_t large = min_size(slot, LARGE_TEAM_SLOTS);
    if (slot > TEAM_SLOTS)
        large += min_size(slot - TEAM_SLOTS, LARGE_ACTIVE_SET_SLOTS);
    size_t more_for_world = slot > SLOT_WORLD ? WORLD_SLOT_BYTES - LARGE_SLOT_BYTES : 0;
    return CONTROL_RESERVED_BYTES + more_for_world + large * LARGE_SLOT_BYTES +
           (slot - large) * SMALL_SLOT_BYTES;
}

size_t slot_size(int slot)
{
    return slot_offset(slot + 1) - slot_offset(slot);
}

bool slot_try_claim(int slot)
{
    // Pairs with the store in slot_release, which follows the zeroing.
    return !atomic_exchange_explicit(&taken[slot], true, memory_order_acquire);
}

void slot_release(int slot)
{
    // Pairs with the exchange in slot_try_claim.
    atomic_store_explicit(&taken[slot], false, memory_order_release);
}

static struct slot_mask usable_slots(const struct slot_search *search)
{
    struct slot_mask mask = {0};
    assert((size_t)search->count <= 8 * sizeof(mask));
    for (int i = 0; i < search->count; i++)
        if (!search->needs_slot ||
            !atomic_load_explicit(&taken[search->first + i], memory_order_relaxed))
            mask.words[i / 64] |= UINT64_C(1) << i % 64;
    return mask;
}

// Picks the lowest candidate at the first attempt, and then one at random, so that two searches
// that collided on a slot do not keep doing so. Returns -1 if there is none.
static int choose(const struct slot_search *search, struct slot_mask mask, uint64_t attempt)
{
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t random = (search->salt + 1) * golden * attempt >> 32;
    size_t candidates = 0;
    for (size_t word = 0; word < COUNT_OF(mask.words); word++)
        candidates += __builtin_popcountll(mask.words[word]);
    size_t skip = candidates ? random % candidates : 0;
    for (int word = 0; word < (int)COUNT_OF(mask.words); word++)
        for (uint64_t bits = mask.words[word]; bits; bits &= bits - 1)
            if (skip-- == 0)
                return search->first + 64 * word + __builtin_ctzll(bits);
    return -1;
}

int slot_agree(const struct slot_search *search)
{
    for (uint64_t attempt = 0;; attempt++) {
        int slot =
            choose(search, search->and_reduce(search->argument, usable_slots(search)), attempt);
        bool wants = search->needs_slot && slot >= 0;
        bool claimed = wants && slot_try_claim(slot);
        if (search->and_reduce(search->argument, (struct slot_mask){{claimed == wants}}).words[0])
            return slot;
        if (claimed)
            slot_release(slot);
        if (job_has_failed())
            return -1;
    }
}
