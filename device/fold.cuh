// The loops of kernels' reductions and scans, which reduce.cuh calls. A thread loads a few bytes
// from each member in turn, combines them in registers, and stores the result to each member that
// gets it. No thread waits for another, so any number of them can share a fold.
//
//     fold_wide     for bandwidth: whole tiles, with several 16-byte loads of one member in flight
//     fold_narrow   for latency, and for what is not aligned: one word of several members in flight
//
// Both take the members in the same order, so the result does not depend on which loop gave it.
#pragma once

#include <ferry/device/arithmetic.cuh>
#include <ferry/device/bounce.cuh>

namespace ferry_device
{

// What a warp folds at a time, with most operators.
constexpr unsigned usual_tile_bytes = 4 * warp_size * sizeof(Bytes16);

FERRY_DEVICE bool is_scan(unsigned kind)
{
    return kind == FERRY_COLLECTIVE_INSCAN || kind == FERRY_COLLECTIVE_EXSCAN;
}

// The same place in every PE's copy of a symmetric array.
struct Copies {
    char *const *mapped; // the segment's
    size_t offset;
    SegmentIndex index;
};

// A part of a reduction or a scan. The loops are out of line and find this in memory, which leaves
// them the registers for their data.
struct Fold {
    Arithmetic how;
    unsigned kind; // a ferry_collective_kind
    const int32_t *pes;
    int my_member;
    unsigned rank, threads; // of those that share the fold
    Copies source, dest;
    const char *own_source;
    char *own_dest;
    size_t bytes;
    // In place of each member that is not mapped, a slot (staging.cuh) that is aligned as the
    // source is. It holds that member's source, and then a scan's result for it.
    char *slots;
    unsigned slot_bytes;
    // run_fold sets these. `grain` is the widest unit, up to 16 bytes, for which both arrays can be
    // aligned at once, and `head` is the bytes before they are. Then come the `wide` bytes that
    // fold_wide takes.
    unsigned grain, head;
    size_t wide;

    // The same fold, whose fields are loaded again rather than kept in registers.
    FERRY_DEVICE const Fold &anew() const
    {
        return arch::opaque_local(*this);
    }

    // NULL if the member is not mapped.
    FERRY_DEVICE char *base(Copies copies, int member) const
    {
        return copies.mapped[pes[member]];
    }

    FERRY_DEVICE char *slot(int member) const
    {
        return slots + (size_t)((unsigned)member * slot_bytes);
    }

    // A reduction starts with this PE's own source, so that members do not all read the same one at
    // once. A scan has to start with member 0.
    template <bool Scans> FERRY_DEVICE int first() const
    {
        return Scans ? 0 : my_member;
    }

    FERRY_DEVICE void advance(size_t by)
    {
        source.offset += by;
        dest.offset += by;
        own_source += by;
        own_dest += by;
    }
};

// One place in each member's copy of an array, or else in its slot. It stays in registers.
class Places
{
  public:
    FERRY_DEVICE Places(const Fold &of, const Copies &array, size_t at)
        : fold(of), copies(array), pes(of.pes), mapped(array.mapped), offset(array.offset + at)
    {
    }

    FERRY_DEVICE char *of(int member) const
    {
        char *start = mapped[pes[member]];
        return __builtin_expect(start != nullptr, 1) ? start + offset
                                                     : fold.anew().slot(member) + at();
    }

    FERRY_DEVICE size_t at() const
    {
        return offset - arch::opaque_local(copies).offset;
    }

  private:
    const Fold &fold;
    const Copies &copies; // one of the fold's
    const int32_t *pes;
    char *const *mapped;
    size_t offset;
};

// Calls `store(address)` for each place that a reduction's result goes to from registers. It looks
// up `AtOnce` members together.
template <int AtOnce, class Store>
FERRY_DEVICE void deliver(const Fold &fold, size_t at, Store store)
{
    store(fold.own_dest + at);
    if (fold.kind != FERRY_COLLECTIVE_REDUCE)
        return;
    // A copy, which the stores cannot change.
    const Fold same = fold;
    int member = same.my_member, left = same.how.members - 1;
    FERRY_NO_UNROLL
    do {
        char *bases[AtOnce];
        for (int i = 0; i < AtOnce; i++)
            bases[i] = same.base(same.dest, member = same.how.after(member));
        for (int i = 0; i < AtOnce; i++)
            if ((i == 0 || i < left) && bases[i])
                store(bases[i] + (same.dest.offset + at));
        left -= AtOnce;
    } while (left > 0);
}

// A thread's part of a tile: a few units of 16 bytes, between which lie those of the other lanes.
template <class Op> struct TilePart {
    using Word = typename Op::Word;
    using Unit = Words<Word, sizeof(Bytes16)>;
    static constexpr unsigned words = sizeof(Unit) / sizeof(Word);
    static constexpr unsigned units = Op::units;
    static constexpr unsigned tile_bytes = units * warp_size * sizeof(Unit);

    Unit unit[units];

    static FERRY_DEVICE TilePart load(const char *from)
    {
        TilePart part;
        for (unsigned i = 0; i < units; i++)
            part.unit[i] = reinterpret_cast<const Unit *>(from)[i * warp_size];
        return part;
    }

    FERRY_DEVICE void store(char *to) const
    {
        for (unsigned i = 0; i < units; i++)
            reinterpret_cast<Unit *>(to)[i * warp_size] = unit[i];
    }

    FERRY_DEVICE Word &operator[](unsigned i)
    {
        return unit[i / words][i % words];
    }
};

// An operator on each of `Count` words.
template <class Op, unsigned Count> struct Totals {
    typename Op::Total total[Count];

    template <class Array> FERRY_DEVICE void begin(const Arithmetic &how, Array &words)
    {
        for (unsigned i = 0; i < Count; i++)
            total[i] = Op::begin(how, words[i]);
    }

    template <class Array> FERRY_DEVICE void add(const Arithmetic &how, Array &words)
    {
        for (unsigned i = 0; i < Count; i++)
            total[i] = Op::add(how, total[i], words[i]);
    }

    template <class Array> FERRY_DEVICE Array end(const Arithmetic &how) const
    {
        Array words;
        for (unsigned i = 0; i < Count; i++)
            words[i] = Op::end(how, total[i]);
        return words;
    }
};

template <class Op, bool Scans> FERRY_DEVICE void fold_tile_part(const Fold &fold, size_t at)
{
    using Part = TilePart<Op>;
    const Arithmetic how = fold.how;
    const Places sources(fold, fold.source, at), dests(fold, fold.dest, at);
    Totals<Op, Part::units * Part::words> totals;
    bool exclusive = Scans && fold.kind == FERRY_COLLECTIVE_EXSCAN;
    const int first = fold.first<Scans>();
    Part part = Part::load(Scans ? sources.of(0) : fold.own_source + at);
    totals.begin(how, part);
    if constexpr (Scans)
        (exclusive ? Part() : part).store(dests.of(0));
    int member = how.after(first);
    FERRY_NO_UNROLL
    do {
        part = Part::load(sources.of(member));
        [[maybe_unused]] char *to = Scans ? dests.of(member) : nullptr;
        if (exclusive)
            totals.template end<Part>(how).store(to);
        totals.add(how, part);
        if (Scans && !exclusive)
            totals.template end<Part>(how).store(to);
        member = how.after(member);
    } while (member != first);
    if constexpr (!Scans) {
        part = totals.template end<Part>(how);
        deliver<1>(fold.anew(), sources.at(), [&](char *to) { part.store(to); });
    }
}

template <class Op, bool Scans> FERRY_DEVICE_NOINLINE void fold_wide(const Fold &given)
{
    FERRY_NO_UNROLL
    for (unsigned part = given.anew().rank;; part += given.anew().threads) {
        const Fold &fold = given.anew();
        size_t tile = (size_t)(part / warp_size) * TilePart<Op>::tile_bytes;
        if (tile >= fold.wide)
            return;
        fold_tile_part<Op, Scans>(fold, tile + (fold.head + part % warp_size * 16));
    }
}

// An operator's totals for up to 8 bytes, in a form that is the same for all operators. `Operators`
// is AnyOperator or a OneOperator.
template <class Operators> struct WordTotal {
    Bytes16 bits;

    FERRY_DEVICE void add(const Arithmetic &how, uint64_t word, bool is_first)
    {
        bits = Operators::visit(how, [&](auto op) {
            using Op = decltype(op);
            auto words = same_bits<Array<Op>>(word);
            auto totals = same_bits<TotalsOf<Op>>(bits);
            is_first ? totals.begin(how, words) : totals.add(how, words);
            return same_bits<Bytes16>(totals);
        });
    }

    FERRY_DEVICE uint64_t end(const Arithmetic &how) const
    {
        return Operators::visit(how, [&](auto op) {
            using Op = decltype(op);
            return same_bits<uint64_t>(same_bits<TotalsOf<Op>>(bits).template end<Array<Op>>(how));
        });
    }

  private:
    template <class Op> using Array = Words<typename Op::Word, sizeof(uint64_t)>;
    template <class Op> using TotalsOf = Totals<Op, sizeof(uint64_t) / sizeof(typename Op::Word)>;
};

// The GPUs of a usual node.
constexpr int members_in_flight = 8;

struct MembersWords {
    uint64_t word[members_in_flight];
};

// Loads a word of each of the members that follow the first `done`. The look-ups come first, so
// that no load of data waits behind one. This and the next are out of line, for all operators to
// share.
template <bool Scans>
FERRY_DEVICE_NOINLINE MembersWords load_words(const Fold &given, int done, size_t at,
                                              unsigned width)
{
    const Fold &fold = given.anew();
    MembersWords words;
    int first = fold.first<Scans>() + done;
    first -= first < fold.how.members ? 0 : fold.how.members;
    for (int i = 0, member = first; i < members_in_flight; i++, member = fold.how.after(member))
        words.word[i] = (uintptr_t)fold.base(fold.source, member);
    for (int i = 0, member = first; i < members_in_flight; i++, member = fold.how.after(member)) {
        if (done + i == fold.how.members)
            break;
        const char *base = reinterpret_cast<char *>(words.word[i]);
        const char *start = !Scans && done + i == 0 ? fold.own_source
                            : base                  ? base + fold.source.offset
                                                    : fold.slot(member);
        words.word[i] = load_element(start + at, width);
    }
    return words;
}

FERRY_DEVICE_NOINLINE void deliver_word(const Fold &fold, size_t at, uint64_t word, unsigned width)
{
    deliver<members_in_flight>(fold.anew(), at, [&](char *to) { store_element(to, word, width); });
}

template <class Operators, bool Scans>
FERRY_DEVICE void fold_word(const Fold &fold, size_t at, unsigned width)
{
    const Arithmetic &how = fold.how;
    WordTotal<Operators> total = {};
    MembersWords words = {};
    [[maybe_unused]] uint64_t result = 0;
    FERRY_NO_UNROLL
    for (int done = 0; done < how.members; done++) {
        if (done % members_in_flight == 0)
            words = load_words<Scans>(fold, done, at, width);
        total.add(how, words.word[0], done == 0);
        // The words move up, as registers cannot be indexed and each `add` may hold all operators.
        for (int i = 1; i < members_in_flight; i++)
            words.word[i - 1] = words.word[i];
        if constexpr (Scans) {
            uint64_t before = result;
            result = total.end(how);
            const Fold &same = fold.anew();
            store_element(Places(same, same.dest, at).of(done),
                          fold.kind == FERRY_COLLECTIVE_EXSCAN ? before : result, width);
        }
    }
    if constexpr (!Scans)
        deliver_word(fold, at, total.end(how), width);
}

// Takes what fold_wide has left: first in words of up to 8 bytes, and then the single elements at
// both ends.
template <class Operators, bool Scans> FERRY_DEVICE_NOINLINE void fold_narrow(const Fold &given)
{
    // The last threads have had the fewest tiles.
    unsigned rank = given.wide ? given.threads - 1 - given.rank : given.rank;
    FERRY_NO_UNROLL
    for (size_t i = rank;; i += given.anew().threads) {
        const Fold &fold = given.anew();
        unsigned head = fold.head, width = at_most(fold.grain, sizeof(uint64_t));
        size_t end = head + ((fold.bytes - head) & -(size_t)width);
        size_t at = head + fold.wide + i * width;
        if (at >= end) {
            at = ((at - end) >> (__ffs((int)width) - 1)) * fold.how.width;
            at += at < head ? 0 : end - head;
            width = fold.how.width;
        }
        if (at >= fold.bytes)
            return;
        fold_word<Operators, Scans>(fold, at, width);
    }
}

// Whether a fold is so short that the trips to the members take its time. fold_wide makes those one
// after another, and fold_narrow makes them together, once for each word of a thread.
FERRY_DEVICE bool is_short(const Fold &fold)
{
    unsigned words = fold.how.members > 4 ? 4 : (unsigned)fold.how.members - 1;
    return fold.bytes <= 256 * 1024 && fold.bytes <= sizeof(uint64_t) * words * fold.threads;
}

// An array has the same alignment on all members, so this PE's tell.
template <class Operators, bool Scans> FERRY_DEVICE void run_fold(Fold &fold)
{
    FERRY_ASSERT(fold.how.members > 1 && fold.bytes % fold.how.width == 0);
    auto source = (unsigned)(uintptr_t)fold.own_source;
    unsigned skew = (source ^ (unsigned)(uintptr_t)fold.own_dest) | sizeof(Bytes16);
    fold.grain = skew & -skew;
    fold.head = at_most(fold.bytes, -source & (fold.grain - 1));
    fold.wide = 0;
    if (fold.grain == sizeof(Bytes16) && !is_short(fold))
        Operators::visit(fold.how, [&](auto op) {
            // The limit keeps the parts' numbers within 32 bits.
            constexpr size_t tile_bytes = TilePart<decltype(op)>::tile_bytes;
            fold.wide = at_most((fold.bytes - fold.head) / tile_bytes, 1 << 26) * tile_bytes;
            fold_wide<decltype(op), Scans>(fold);
        });
    if (fold.wide != fold.bytes)
        fold_narrow<Operators, Scans>(fold);
}

} // namespace ferry_device
