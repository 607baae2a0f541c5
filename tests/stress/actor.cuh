// One actor's round: random operations, each checked against the shadows of its slices. It fences
// or quiets only where the standard says that it must, so a missing order shows as a wrong value.
//
// The includer defines ACTING as where this runs. Every thread of a warp or block takes the same
// steps, and only the leader touches buffers and shadows.
#pragma once

#include "model.cuh"

// clang-format off
#define ATOMIC_CALLS(P, N, T)                                                                      \
    static ACTING void update(shmem_ctx_t c, Atomic kind, T *word, T value, int pe)                \
    {                                                                                              \
        kind == SWAP  ? P##ctx_##N##_atomic_set(c, word, value, pe)                                \
        : kind == ADD ? P##ctx_##N##_atomic_add(c, word, value, pe)                                \
        : kind == AND ? P##ctx_##N##_atomic_and(c, word, value, pe)                                \
        : kind == OR  ? P##ctx_##N##_atomic_or(c, word, value, pe)                                 \
                      : P##ctx_##N##_atomic_xor(c, word, value, pe);                               \
    }                                                                                              \
    static ACTING T fetch(shmem_ctx_t c, Atomic kind, T *word, T value, T cond, int pe)            \
    {                                                                                              \
        return FETCH(P##ctx_##N##_atomic_, , c);                                                   \
    }                                                                                              \
    static ACTING void fetch_nbi(shmem_ctx_t c, T *old, Atomic kind, T *word, T value, T cond,     \
                                 int pe)                                                           \
    {                                                                                              \
        FETCH(P##ctx_##N##_atomic_, _nbi, c, old);                                                 \
    }                                                                                              \
    static ACTING void p(shmem_ctx_t c, T *word, T value, int pe)                                  \
    {                                                                                              \
        P##ctx_##N##_p(c, word, value, pe);                                                        \
    }                                                                                              \
    static ACTING T g(shmem_ctx_t c, const T *word, int pe) { return P##ctx_##N##_g(c, word, pe); }

#define FETCH(stem, nbi, ...)                                                                      \
    (kind == SWAP      ? stem##swap##nbi(__VA_ARGS__, word, value, pe)                             \
     : kind == ADD     ? stem##fetch_add##nbi(__VA_ARGS__, word, value, pe)                        \
     : kind == AND     ? stem##fetch_and##nbi(__VA_ARGS__, word, value, pe)                        \
     : kind == OR      ? stem##fetch_or##nbi(__VA_ARGS__, word, value, pe)                         \
     : kind == XOR     ? stem##fetch_xor##nbi(__VA_ARGS__, word, value, pe)                        \
     : kind == COMPARE ? stem##compare_swap##nbi(__VA_ARGS__, word, cond, value, pe)               \
                       : stem##fetch##nbi(__VA_ARGS__, word, pe))

#define GROUP_CALL(name, call)                                                                     \
    template <class... Arguments> static ACTING void name(Arguments... all) { call(all...); }

// The members of a `Calls`, for a prefix and the suffix of a scope.
#define CALLS(P, S)                                                                                \
    ATOMIC_CALLS(P, uint32, uint32_t)                                                              \
    ATOMIC_CALLS(P, uint64, uint64_t)                                                              \
    GROUP_CALL(put, P##ctx_putmem##S)                                                              \
    GROUP_CALL(put_nbi, P##ctx_putmem_nbi##S)                                                      \
    GROUP_CALL(get, P##ctx_getmem##S)                                                              \
    GROUP_CALL(get_nbi, P##ctx_getmem_nbi##S)                                                      \
    GROUP_CALL(iput32, P##ctx_iput32##S)                                                           \
    GROUP_CALL(iget32, P##ctx_iget32##S)                                                           \
    GROUP_CALL(put_signal, P##ctx_putmem_signal##S)                                                \
    GROUP_CALL(put_signal_nbi, P##ctx_putmem_signal_nbi##S)                                        \
    GROUP_CALL(set_signal, P##ctx_signal_set)                                                      \
    GROUP_CALL(await_signal, P##signal_wait_until##S)                                              \
    GROUP_CALL(fence, P##ctx_fence##S)                                                             \
    GROUP_CALL(quiet, P##ctx_quiet##S)
// clang-format on

// Those up to XOR have a form that does not fetch.
enum Atomic {
    SWAP,
    ADD,
    AND,
    OR,
    XOR,
    COMPARE,
    LOAD,
    ATOMICS
};

template <class T> ANYWHERE T result_of(Atomic kind, T old, T value, T cond)
{
    const T results[ATOMICS] = {
        value, old + value, old & value, old | value, old ^ value, old == cond ? value : old, old};
    return results[kind];
}

// Beside CALLS, `Calls` has leads, sync, peek (a copy out of own symmetric memory) and expect.
template <class Calls> class Actor
{
  public:
    ACTING Actor(const ActorConfig &as, const Round &in)
        : config(as), round(in), random(mix(mix(mix(in.seed, in.number), in.pe), as.index)),
          arena(as.arenas[random.below(2)])
    {
    }

    ACTING void act()
    {
        for (int message = 0; message < messages; message++) {
            choose_weights();
            for (int step = message; step < round.steps; step += messages)
                take_step();
            exchange_messages(message);
        }
        quiet();
        if (Calls::leads())
            send_claims();
    }

  private:
    enum Step {
        PUT,
        GET,
        STRIDED,
        WORD,
        ATOMIC,
        BURST,
        SHARE,
        ORDER,
        STEPS
    };

    struct Range {
        int pe;
        size_t offset, length;
    };

    // A get or fetch that the next quiet completes.
    struct Pending {
        const char *local;
        Range range;
        bool is_word;
        uint64_t word; // what it has to be; otherwise the shadow says
    };

    static constexpr int max_pending = 12;

    const ActorConfig config;
    const Round round;
    Random random;
    char *arena;
    size_t arena_used = 0;
    Pending pending[max_pending];
    int n_pending = 0;
    unsigned weights[STEPS], total_weight = 0;
    Range last = {};
    uint64_t operations = 0;
    // By PE, a bit for each 64th of the slice.
    uint64_t unfenced[max_pes] = {}, incomplete[max_pes] = {}, being_read[max_pes] = {};

    // Rare mixes find what an even one would not.
    ACTING void choose_weights()
    {
        total_weight = 0;
        for (int step = 0; step < STEPS; step++)
            total_weight += weights[step] = 1u << random.below(step == ORDER ? 2 : 6);
    }

    ACTING void take_step()
    {
        int step = 0;
        for (size_t draw = random.below(total_weight); draw >= weights[step]; step++)
            draw -= weights[step];
        bool wide = random.below(2);
        if (step == PUT)
            put();
        else if (step == GET)
            get();
        else if (step == STRIDED)
            strided();
        else if (step == WORD)
            wide ? word<uint64_t>() : word<uint32_t>();
        else if (step == ATOMIC)
            wide ? atomic<uint64_t>() : atomic<uint32_t>();
        else if (step == BURST)
            wide ? burst<uint64_t>() : burst<uint32_t>();
        else if (step == SHARE)
            share();
        else
            wide ? quiet() : fence();
        operations += step < BURST;
    }

    ACTING char *remote(Range range) const
    {
        return config.slices + round.pe * config.slice_bytes + range.offset;
    }

    ACTING char *shadow(Range range) const
    {
        return reinterpret_cast<char *>(config.totals + 1) + range.pe * config.slice_bytes +
               range.offset;
    }

    ACTING uint64_t bits_of(Range range) const
    {
        size_t part = config.slice_bytes / 64;
        return (~uint64_t{0} << range.offset / part) &
               (~uint64_t{0} >> (63 - (range.offset + range.length - 1) / part));
    }

    // One in four starts where the last did, as conflicts are what is to be tested.
    ACTING Range choose_range(size_t length, size_t alignment)
    {
        size_t room = config.slice_bytes - length;
        if (random.below(4) || last.offset > room)
            last = {(int)random.below(round.n_pes), random.below(room + 1), 0};
        return {last.pe, last.offset / alignment * alignment, length};
    }

    ACTING void expect_bytes(const char *what, const char *got, const char *want, size_t length)
    {
        for (size_t i = 0; i < length; i++)
            if (got[i] != want[i])
                Calls::expect(round, config.name, what, (uint8_t)got[i], (uint8_t)want[i]);
    }

    ACTING void fence()
    {
        Calls::sync();
        Calls::fence(config.context);
        for (int pe = 0; pe < round.n_pes; pe++)
            unfenced[pe] = 0;
    }

    ACTING void quiet()
    {
        Calls::sync();
        Calls::quiet(config.context);
        for (const Pending *each = pending; Calls::leads() && each < pending + n_pending; each++)
            expect_bytes(
                each->is_word ? "a byte of a nonblocking fetch" : "a byte of a nonblocking get",
                each->local, each->is_word ? (const char *)&each->word : shadow(each->range),
                each->range.length);
        for (int pe = 0; pe < round.n_pes; pe++)
            unfenced[pe] = incomplete[pe] = being_read[pe] = 0;
        arena_used = n_pending = 0;
        Calls::sync();
    }

    ACTING void prepare_to_write(Range range)
    {
        if (being_read[range.pe] & bits_of(range))
            quiet();
        else if (unfenced[range.pe] & bits_of(range) && !round.careless)
            fence();
        unfenced[range.pe] |= bits_of(range);
        incomplete[range.pe] |= bits_of(range);
    }

    ACTING void prepare_to_read(Range range)
    {
        if (incomplete[range.pe] & bits_of(range) && !round.careless)
            quiet();
    }

    ACTING void make_room(size_t length)
    {
        if (arena_used + length + 16 > 2 * config.slice_bytes || n_pending == max_pending)
            quiet();
    }

    // A blocking call's buffer is not kept, and so the next call overwrites it at once.
    ACTING char *take_buffer(size_t length, size_t alignment, bool keep)
    {
        size_t start = (arena_used + random.below(8) + alignment - 1) / alignment * alignment;
        arena_used = keep ? start + length : arena_used;
        return arena + start;
    }

    ACTING void fill(char *buffer, size_t length, uint64_t key)
    {
        for (size_t i = 0; Calls::leads() && i < length; i++)
            buffer[i] = pattern(key, i);
        Calls::sync();
    }

    ACTING void put()
    {
        size_t alignment = size_t{1} << random.below(4);
        Range range = choose_range(random.length(config.slice_bytes), alignment);
        bool nonblocking = random.below(2);
        make_room(range.length);
        prepare_to_write(range);
        char *buffer = take_buffer(range.length, alignment, nonblocking);
        fill(buffer, range.length, random.next());
        if (Calls::leads())
            memcpy(shadow(range), buffer, range.length);
        if (nonblocking)
            Calls::put_nbi(config.context, remote(range), buffer, range.length, range.pe);
        else
            Calls::put(config.context, remote(range), buffer, range.length, range.pe);
        Calls::sync();
    }

    ACTING void get()
    {
        size_t alignment = size_t{1} << random.below(4);
        Range range = choose_range(random.length(config.slice_bytes), alignment);
        bool nonblocking = random.below(4);
        make_room(range.length);
        prepare_to_read(range);
        char *buffer = take_buffer(range.length, alignment, nonblocking);
        Calls::sync();
        if (nonblocking) {
            Calls::get_nbi(config.context, buffer, remote(range), range.length, range.pe);
            being_read[range.pe] |= bits_of(range);
            pending[n_pending++] = {buffer, range, false, 0};
            return;
        }
        Calls::get(config.context, buffer, remote(range), range.length, range.pe);
        Calls::sync();
        if (Calls::leads())
            expect_bytes("a byte of a get", buffer, shadow(range), range.length);
    }

    ACTING void strided()
    {
        size_t count = random.length(48);
        ptrdiff_t there = 1 + (ptrdiff_t)random.below(4), here = 1 + (ptrdiff_t)random.below(4);
        Range range = choose_range(4 * count * there, 4);
        bool puts = random.below(4);
        make_room(4 * count * here);
        puts ? prepare_to_write(range) : prepare_to_read(range);
        char *buffer = take_buffer(4 * count * here, 4, false);
        fill(buffer, 4 * count * here, random.next());
        if (puts)
            Calls::iput32(config.context, remote(range), buffer, there, here, count, range.pe);
        else
            Calls::iget32(config.context, buffer, remote(range), here, there, count, range.pe);
        Calls::sync();
        for (size_t i = 0; Calls::leads() && i < count; i++) {
            char *element = shadow(range) + 4 * i * there;
            if (puts)
                memcpy(element, buffer + 4 * i * here, 4);
            else
                expect_bytes("a byte of a strided get", buffer + 4 * i * here, element, 4);
        }
    }

    template <class T> ACTING T load_shadow(Range range) const
    {
        T value;
        memcpy(&value, shadow(range), sizeof(T));
        return value;
    }

    template <class T> ACTING void put_word(Range range, T value)
    {
        memcpy(shadow(range), &value, sizeof(T));
        Calls::p(config.context, (T *)remote(range), value, range.pe);
    }

    template <class T> ACTING void word()
    {
        Range range = choose_range(sizeof(T), sizeof(T));
        T value = (T)random.next();
        bool puts = random.below(4);
        puts ? prepare_to_write(range) : prepare_to_read(range);
        if (Calls::leads() && puts)
            put_word(range, value);
        else if (Calls::leads())
            Calls::expect(round, config.name, "a word that was got",
                          Calls::g(config.context, (T *)remote(range), range.pe),
                          load_shadow<T>(range));
    }

    // Enough words in a row to fill a batch, or a small ring.
    template <class T> ACTING void burst()
    {
        size_t count = 1 + random.below(config.slice_bytes == small_slice ? 64 : 400);
        Range range = choose_range(count * sizeof(T), sizeof(T));
        uint64_t key = random.next();
        prepare_to_write(range);
        for (size_t i = 0; Calls::leads() && i < count; i++)
            put_word({range.pe, range.offset + i * sizeof(T), sizeof(T)}, (T)mix(key, i));
        operations += count;
    }

    template <class T> ACTING void atomic()
    {
        Range range = choose_range(sizeof(T), sizeof(T));
        Atomic kind = (Atomic)random.below(ATOMICS);
        bool fetches = kind > XOR || random.below(3) == 0, nonblocking = fetches && random.below(2);
        T value = (T)random.next(), miss = (T)random.below(2);
        make_room(sizeof(T));
        kind == LOAD ? prepare_to_read(range) : prepare_to_write(range);
        T *buffer = (T *)take_buffer(sizeof(T), sizeof(T), nonblocking);
        T old = Calls::leads() ? load_shadow<T>(range) : 0, cond = old + miss;
        if (nonblocking) {
            being_read[range.pe] |= bits_of(range);
            pending[n_pending++] = {(char *)buffer, range, true, old};
        }
        if (!Calls::leads())
            return;
        T result = result_of(kind, old, value, cond), *word = (T *)remote(range);
        memcpy(shadow(range), &result, sizeof(T));
        if (nonblocking)
            Calls::fetch_nbi(config.context, buffer, kind, word, value, cond, range.pe);
        else if (fetches)
            Calls::expect(round, config.name, "a fetched word",
                          Calls::fetch(config.context, kind, word, value, cond, range.pe), old);
        else
            Calls::update(config.context, kind, word, value, range.pe);
    }

    ACTING void share()
    {
        int pe = (int)random.below(round.n_pes);
        size_t count = random.length(16);
        uint64_t key = random.next();
        bool draws_ticket = random.below(4) == 0;
        operations += 3 * count + draws_ticket;
        if (!Calls::leads())
            return;
        Sums *sums = &config.shared_words->sums;
        Contribution *contribution = &config.totals->contributions[pe];
        for (size_t i = 0; i < count; i++) {
            uint64_t value = mix(key, i);
            Calls::update(config.context, ADD, &sums->wide, value, pe);
            Calls::update(config.context, XOR, &sums->toggled, value, pe);
            Calls::update(config.context, ADD, &sums->narrow, (uint32_t)value, pe);
            contribution->added.wide += value;
            contribution->added.toggled ^= value;
            contribution->added.narrow += (uint32_t)value;
        }
        if (draws_ticket) {
            contribution->tickets_drawn +=
                Calls::fetch(config.context, ADD, &sums->tickets, 1, 0, pe);
            contribution->added.tickets++;
        }
    }

    ACTING uint64_t message_key(int message, int sender) const
    {
        return mix(mix(round.seed, round.number * messages + message),
                   sender * max_actors + config.index);
    }

    ACTING void send_message(int message, int pe)
    {
        Mailbox *box = &config.shared_words->mailboxes[config.index];
        uint64_t key = message_key(message, round.pe), *signal = &box->signals[message];
        size_t length = Random(key).length(message_bytes), form = random.below(4);
        bool adds = random.below(2);
        uint64_t value = adds ? 1 : round.number + 1;
        int operation = adds ? SHMEM_SIGNAL_ADD : SHMEM_SIGNAL_SET;
        make_room(length);
        char *buffer = take_buffer(length, 1, form != 0), *text = box->text[message];
        fill(buffer, length, key);
        if (form == 0) {
            Calls::put_signal(config.context, text, buffer, length, signal, value, operation, pe);
        } else if (form == 1) {
            Calls::put_signal_nbi(config.context, text, buffer, length, signal, value, operation,
                                  pe);
        } else {
            Calls::put_nbi(config.context, text, buffer, length, pe);
            form == 2 ? fence() : quiet();
            bool as_atomic = adds || random.below(2);
            if (Calls::leads() && as_atomic)
                Calls::update(config.context, adds ? ADD : SWAP, signal, value, pe);
            else if (Calls::leads())
                Calls::set_signal(config.context, signal, value, pe);
        }
        Calls::sync();
    }

    // Whoever sees a signal has to see its data.
    ACTING void exchange_messages(int message)
    {
        int distance = (int)Random(message_key(message, 0)).below(round.n_pes);
        send_message(message, (round.pe + distance) % round.n_pes);

        Mailbox *box = &config.shared_words->mailboxes[config.index];
        uint64_t key = message_key(message, (round.pe + round.n_pes - distance) % round.n_pes);
        size_t length = Random(key).length(message_bytes);
        make_room(length);
        char *copy = take_buffer(length, 1, false);
        Calls::await_signal(&box->signals[message], SHMEM_CMP_EQ, round.number + 1);
        if (Calls::leads()) {
            Calls::peek(copy, box->text[message], length);
            for (size_t i = 0; i < length; i++)
                Calls::expect(round, config.name, "a byte behind a signal", (uint8_t)copy[i],
                              (uint8_t)pattern(key, i));
        }
        operations++;
    }

    // These are left for the round's barrier to complete, where the context is a default one.
    ACTING void send_claims()
    {
        for (int pe = 0; pe < round.n_pes; pe++) {
            Contribution *contribution = &config.totals->contributions[pe];
            contribution->checksum = checksum(shadow({pe, 0, 0}), config.slice_bytes);
            uint64_t words[sizeof(Contribution) / 8];
            memcpy(words, contribution, sizeof(words));
            for (size_t i = 0; i < sizeof(Contribution) / 8; i++)
                Calls::p(config.context,
                         (uint64_t *)&config.shared_words->contributions[round.pe][config.index] +
                             i,
                         words[i], pe);
        }
        config.totals->operations += operations;
    }
};
