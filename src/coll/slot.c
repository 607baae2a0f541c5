#include "coll/slot.h"

#include <string.h>

#include "coll/control.h"

// The first few slots of each kind are large, which lets longer data go as letters. Results never
// depend on which one a team gets.
#define SMALL_SLOT_BYTES ((size_t)16 << 10)
#define LARGE_SLOT_BYTES ((size_t)256 << 10)
#define LARGE_TEAM_SLOTS 4
#define LARGE_ACTIVE_SET_SLOTS 6

static atomic_bool taken[ALL_SLOTS];

size_t slot_offset(int slot)
{
    size_t large = min_size(slot, LARGE_TEAM_SLOTS);
    if (slot > TEAM_SLOTS)
        large += min_size(slot - TEAM_SLOTS, LARGE_ACTIVE_SET_SLOTS);
    return CONTROL_RESERVED_BYTES + large * LARGE_SLOT_BYTES + (slot - large) * SMALL_SLOT_BYTES;
}

size_t slot_size(int slot)
{
    return slot_offset(slot + 1) - slot_offset(slot);
}

uint64_t slots_free(int first, int count)
{
    uint64_t mask = 0;
    for (int i = 0; i < count; i++)
        mask |= (uint64_t)!atomic_load_explicit(&taken[first + i], memory_order_relaxed) << i;
    return mask;
}

bool slot_try_claim(int slot)
{
    // Pairs with the store in slot_release, which follows the zeroing.
    return !atomic_exchange_explicit(&taken[slot], true, memory_order_acquire);
}

void slot_release(int slot, bool used)
{
    if (used)
        memset(control_own(slot_offset(slot)), 0, slot_size(slot));
    // Pairs with the exchange in slot_try_claim.
    atomic_store_explicit(&taken[slot], false, memory_order_release);
}
