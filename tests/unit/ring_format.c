// Checks that every field of a ring's slot survives encoding, and that laps are told apart.
#include "ferry/ring.h"
#include "unit/unit.h"

static void expect_round_trip(struct ferry_command command)
{
    for (uint64_t tag = 0; tag <= FERRY_TAG_MASK; tag++) {
        struct ferry_slot slot = ferry_slot_encode(&command, tag);
        for (int word = 0; word < 4; word++)
            assert_int_equal(slot.word[word] & FERRY_TAG_MASK, tag);
        struct ferry_command decoded = ferry_slot_decode(&slot);
        assert_memory_equal(&decoded, &command, sizeof(command));
    }
}

CASE(every_bit_of_every_field_survives)
{
    for (int bit = 0; bit < 64; bit++) {
        uint64_t one = UINT64_C(1) << bit;
        expect_round_trip((struct ferry_command){.a = one, .b = ~one});
        expect_round_trip((struct ferry_command){.a = ~one, .b = one});
        expect_round_trip((struct ferry_command){.offset = one >> 6, .pe = (uint32_t)one});
        expect_round_trip((struct ferry_command){.segment = one % FERRY_MAX_SEGMENTS});
        expect_round_trip((struct ferry_command){.width = one % 32});
    }
    expect_round_trip((struct ferry_command){FERRY_OP_RELEASE, FERRY_ATOMIC_COUNT - 1, 8, 1,
                                             FERRY_MAX_SEGMENTS - 1, UINT32_MAX, UINT64_MAX >> 6,
                                             UINT64_MAX, UINT64_MAX});
}

CASE(a_lap_never_has_the_tag_of_the_one_before)
{
    assert_int_not_equal(ferry_lap_tag(0, 8), 0);
    assert_int_equal(ferry_lap_tag(0, 8), ferry_lap_tag(255, 8));
    for (int bit = 8; bit < 64; bit++) {
        uint64_t position = UINT64_C(1) << bit;
        assert_int_not_equal(ferry_lap_tag(position, 8), ferry_lap_tag(position - 256, 8));
    }
}
