#include "coll/slot.h"

#include <assert.h>
#include <sys/resource.h>

#include "base/failure.h"
#include "boot/boot.h"
#include "coll/control.h"

#define KIB ((size_t)1 << 10)
#define SMALL_SLOT_BYTES (24 * KIB)
#define WINDOW_SLOTS (64 * WINDOW_WORDS)
#define NOT_CLAIMED UINT64_MAX

_Static_assert(CREATED_SLOTS % WINDOW_SLOTS == 0 && CREATED_SLOTS / WINDOW_SLOTS <= 64 &&
                   (FIRST_NARROW_SLOT - PREDEFINED_SLOTS) % 64 == 0,
               "a word of `taken` has slots of one kind, and a mask has a bit for each window");

// The main slots, in runs of one size. A larger slot lets longer data travel eagerly: 64 KiB takes
// 256, or 512 if the team is hierarchical. Results never depend on which one a team gets.
static const struct {
    int first, end;
    size_t bytes;
} runs[] = {{SLOT_WORLD, SLOT_SHARED, 2048 * KIB},
            {SLOT_SHARED, PREDEFINED_SLOTS, 256 * KIB},
            {PREDEFINED_SLOTS, PREDEFINED_SLOTS + 2, 512 * KIB},
            {PREDEFINED_SLOTS + 2, PREDEFINED_SLOTS + 12, 256 * KIB},
            {PREDEFINED_SLOTS + 12, FIRST_SPARE_SLOT, SMALL_SLOT_BYTES},
            {TEAM_SLOTS, TEAM_SLOTS + 6, 256 * KIB},
            {TEAM_SLOTS + 6, ALL_SLOTS, 16 * KIB}};

static size_t first_spare_offset;
static int n_created; // how many of the CREATED_SLOTS this PE has
// A bit for each slot after the predefined ones.
static _Atomic uint64_t taken[(ALL_SLOTS - PREDEFINED_SLOTS + 63) / 64];
// These count from 0, and outlast a job.
static uint64_t generations[ALL_SLOTS];
static _Atomic uint64_t latest_generation;

static bool is_spare(int slot)
{
    return slot >= FIRST_SPARE_SLOT && slot < TEAM_SLOTS;
}

static size_t main_bytes_before(int slot)
{
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(runs) && slot > runs[i].first; i++)
        bytes += (min_size(slot, runs[i].end) - runs[i].first) * runs[i].bytes;
    return bytes;
}

size_t slots_main_bytes(void)
{
    return main_bytes_before(ALL_SLOTS);
}

static size_t share_of_limit(int resource, size_t shares)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur / shares : SIZE_MAX;
}

// A PE maps the slots of each node peer too. It always has those before the narrow ones.
void slots_start(size_t spare_offset)
{
    size_t bytes = min_size(share_of_limit(RLIMIT_AS, 32 * (size_t)job.n_local),
                            share_of_limit(RLIMIT_FSIZE, 8));
    size_t end = min_size(FIRST_SPARE_SLOT + bytes / SMALL_SLOT_BYTES, TEAM_SLOTS);
    n_created = (int)(max_size(end, FIRST_NARROW_SLOT) - PREDEFINED_SLOTS) / 64 * 64;
    first_spare_offset = spare_offset;
}

size_t slots_spare_bytes(void)
{
    return (PREDEFINED_SLOTS + n_created - FIRST_SPARE_SLOT) * SMALL_SLOT_BYTES;
}

size_t slot_offset(int slot)
{
    assert(slot >= 0 && slot < ALL_SLOTS);
    return is_spare(slot) ? first_spare_offset + (slot - FIRST_SPARE_SLOT) * SMALL_SLOT_BYTES
                          : CONTROL_RESERVED_BYTES + main_bytes_before(slot);
}

size_t slot_size(int slot)
{
    return is_spare(slot) ? SMALL_SLOT_BYTES
                          : main_bytes_before(slot + 1) - main_bytes_before(slot);
}

size_t slot_first_member(int slot)
{
    assert(slot >= 0 && slot <= TEAM_SLOTS);
    size_t wide = min_size(slot, FIRST_NARROW_SLOT);
    return wide * job.n_pes + (slot - wide) * min_size(job.n_pes, NARROW_SLOT_MEMBERS);
}

uint64_t slot_generation(int slot)
{
    return generations[slot] + 1;
}

// How many slots a team takes from this one on.
static int slots_needed(int slot, int size)
{
    return slot >= FIRST_NARROW_SLOT && slot < TEAM_SLOTS ? (size - 1) / NARROW_SLOT_MEMBERS + 1
                                                          : 1;
}

static _Atomic uint64_t *word_of(int slot)
{
    return &taken[(slot - PREDEFINED_SLOTS) / 64];
}

// The team's slots all lie in one word.
static uint64_t bits_of(int slot, int size)
{
    return UINT64_MAX >> (64 - slots_needed(slot, size)) << (slot - PREDEFINED_SLOTS) % 64;
}

static bool try_claim(int slot, int size)
{
    uint64_t bits = bits_of(slot, size);
    uint64_t word = atomic_load_explicit(word_of(slot), memory_order_relaxed);
    // Pairs with the release in slot_release, which follows the zeroing.
    while (!(word & bits))
        if (atomic_compare_exchange_weak(word_of(slot), &word, word | bits))
            return true;
    return false;
}

void slot_release(int slot, int size)
{
    // Pairs with the exchange in try_claim.
    if (slot >= PREDEFINED_SLOTS)
        atomic_fetch_and_explicit(word_of(slot), ~bits_of(slot, size), memory_order_release);
}

// Of the search's 64 slots from `index` on: those at which this PE could claim what it needs.
static uint64_t usable_from(const struct slot_search *search, int index)
{
    int slot = search->first + index;
    uint64_t usable = UINT64_MAX >> (64 - min_size(search->count - index, 64));
    if (!search->size)
        return usable;
    if (slot < TEAM_SLOTS && index >= n_created)
        return 0;
    usable &= ~atomic_load_explicit(word_of(slot), memory_order_relaxed);
    for (int more = slots_needed(slot, search->size) - 1; more && usable; more--)
        usable &= usable >> 1;
    return usable;
}

// Leaves out the windows before this one. From the first it does not look ahead, which would slow
// the splits of every program that makes few.
static struct slot_mask usable_slots(const struct slot_search *search, int window)
{
    struct slot_mask mask = {.windows = !window && search->count > WINDOW_SLOTS ? 2 : 0};
    int end = window ? search->count : (int)min_size(search->count, WINDOW_SLOTS);
    for (int index = window * WINDOW_SLOTS; index < end; index += 64) {
        uint64_t usable = usable_from(search, index);
        if (index / WINDOW_SLOTS == window)
            mask.words[index / 64 % WINDOW_WORDS] = usable;
        else if (usable)
            mask.windows |= UINT64_C(1) << index / WINDOW_SLOTS;
    }
    return mask;
}

// Picks the lowest candidate at the first attempt, and then one at random, so that two searches
// that collided on a slot do not keep doing so. Returns its place in the window, or -1.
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
                return 64 * word + __builtin_ctzll(bits);
    return -1;
}

// Returns a slot that looked free on every PE, or -1.
static int propose(const struct slot_search *search, uint64_t attempt)
{
    for (int window = 0;;) {
        struct slot_mask mask = search->and_reduce(search->argument, usable_slots(search, window));
        if (job_has_failed())
            return -1;
        int place = choose(search, mask, attempt);
        if (place >= 0)
            return search->first + window * WINDOW_SLOTS + place;
        if (!mask.windows)
            return -1;
        window = __builtin_ctzll(mask.windows);
    }
}

// Returns the new team's generation, or NOT_CLAIMED if that is so of any PE. Read after the claim,
// `latest_generation` covers every team that has had the slot here.
static uint64_t confirm(const struct slot_search *search, bool is_claimed)
{
    if (search->max_reduce)
        return search->max_reduce(search->argument,
                                  is_claimed ? latest_generation + 1 : NOT_CLAIMED);
    struct slot_mask all =
        search->and_reduce(search->argument, (struct slot_mask){.words = {is_claimed}});
    return all.words[0] ? 0 : NOT_CLAIMED;
}

static void note_generation(int slot, uint64_t generation)
{
    generations[slot] = generation;
    uint64_t latest = latest_generation;
    while (latest < generation &&
           !atomic_compare_exchange_weak(&latest_generation, &latest, generation))
        continue;
}

int slot_agree(const struct slot_search *search)
{
    for (uint64_t attempt = 0; !job_has_failed(); attempt++) {
        int slot = propose(search, attempt);
        bool wants = search->size && slot >= 0;
        bool claimed = wants && try_claim(slot, search->size);
        uint64_t generation = confirm(search, claimed == wants);
        if (generation != NOT_CLAIMED && !job_has_failed()) {
            if (claimed)
                note_generation(slot, generation);
            return slot;
        }
        if (claimed)
            slot_release(slot, search->size);
    }
    return -1;
}

enum status slot_shortage(const char *call)
{
    return status_fail(STATUS_NO_MEMORY, call,
                       "no room for another team: none of the %d team slots is free on all its "
                       "members; destroy some teams with shmem_team_destroy%s",
                       n_created,
                       n_created < CREATED_SLOTS ? ", or raise `ulimit -v` and `ulimit -f`" : "");
}
