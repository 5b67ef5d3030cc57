#include "lib/base/problem.h"
#include "lib/base/utf8.h"
#include "tests/base/unit.h"

/* The point in that many bytes, even if fewer would do. */
static void encode(uint32_t point, size_t length, char text[UTF8_LONGEST])
{
    static const uint32_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};

    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        text[i] = (char)(0x80 | (point & 0x3f));
    text[0] = (char)(marks[length] | point);
}

static size_t shortest_length(uint32_t point)
{
    return 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
}

static bool is_character(uint32_t point)
{
    return point < 0xd800 || (point > 0xdfff && point <= 0x10ffff);
}

static void each_character_has_one_spelling_and_no_other_number_has_any(void **state)
{
    (void)state;
    for (uint32_t point = 0; point < 1U << 21; point++) {
        for (size_t length = shortest_length(point); length <= UTF8_LONGEST; length++) {
            bool is_valid = is_character(point) && length == shortest_length(point);
            char text[UTF8_LONGEST];
            uint32_t found;

            encode(point, length, text);
            assert_int_equal(utf8_decode(text, length, &found), is_valid ? length : 0);
            if (is_valid)
                assert_int_equal(found, point);
        }
    }
}

static void a_character_that_is_cut_short_is_refused(void **state)
{
    (void)state;
    uint32_t point;

    for (size_t size = 1; size < UTF8_LONGEST; size++)
        assert_int_equal(utf8_decode("\xf0\x9f\x94\x92", size, &point), 0);
    assert_int_equal(utf8_decode("\xf0\x9f\x94\x92", UTF8_LONGEST, &point), UTF8_LONGEST);
}

static void whatever_is_accepted_is_the_spelling_of_its_character(void **state)
{
    (void)state;
    for (int round = 0; round < 200000; round++) {
        char text[UTF8_LONGEST];
        char again[UTF8_LONGEST];
        uint32_t point;

        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)random_below(256);

        size_t length = utf8_decode(text, sizeof text, &point);

        if (length == 0)
            continue;
        assert_true(is_character(point));
        assert_int_equal(length, shortest_length(point));
        encode(point, length, again);
        assert_memory_equal(again, text, length);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_character_has_one_spelling_and_no_other_number_has_any),
        cmocka_unit_test(a_character_that_is_cut_short_is_refused),
        cmocka_unit_test(whatever_is_accepted_is_the_spelling_of_its_character),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
