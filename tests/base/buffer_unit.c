#include "lib/base/buffer.h"
#include "lib/base/problem.h"
#include "tests/base/unit.h"

static void any_run_of_changes_leaves_what_a_plain_array_would_hold(void **state)
{
    (void)state;
    static char model[1 << 20];
    struct buffer buffer = {0};
    size_t length = 0;

    assert_true(buffer_add(&buffer, NULL, 0));
    for (int round = 0; round < 5000; round++) {
        size_t part = random_below((uint32_t)length + 1);
        size_t added = random_below(200);

        switch (random_below(8)) {
        case 0:
            buffer_drop(&buffer, part);
            length -= part;
            memmove(model, model + part, length);
            break;
        case 1:
            buffer_cut(&buffer, part);
            length = part;
            break;
        default:
            for (size_t i = 0; i < added; i++)
                model[length + i] = (char)random_below(256);
            assert_true(buffer_add(&buffer, model + length, added));
            length += added;
        }
        assert_int_equal(buffer.length, length);
        assert_memory_equal(buffer.bytes, model, length);
        assert_int_equal(buffer.bytes[length], '\0');
    }
    buffer_free(&buffer);
}

static void a_queue_that_stays_short_does_not_grow(void **state)
{
    (void)state;
    struct buffer buffer = {0};

    for (int round = 0; round < 10000; round++) {
        buffer_add_string(&buffer, "0123456789");
        buffer_drop(&buffer, 10);
    }
    assert_in_range(buffer.capacity, 11, 100);
    buffer_free(&buffer);
}

static void after_one_failure_every_addition_fails_and_nothing_is_lost(void **state)
{
    (void)state;
    struct buffer buffer = {0};

    assert_true(buffer_add_format(&buffer, "%s %d", "kept", 1));
    assert_null(buffer_extend(&buffer, SIZE_MAX));
    assert_false(buffer_add_string(&buffer, "a"));
    assert_false(buffer_add_format(&buffer, "%d", 2));
    assert_false(buffer_add_base64(&buffer, "a", 1));
    assert_false(buffer_add_percent_encoded(&buffer, "a"));
    assert_string_equal(buffer.bytes, "kept 1");
    buffer_free(&buffer);
    assert_true(buffer_add_string(&buffer, "new"));
    buffer_free(&buffer);
}

static void base64_is_padded_and_has_the_standard_alphabet(void **state)
{
    (void)state;
    static const char *const rows[][2] = {
        {"", ""},        {"j", "ag=="},        {"ja", "amE="},
        {"jai", "amFp"}, {"jail", "amFpbA=="}, {"\xfb\xff\xbf", "+/+/"},
    };

    for (size_t i = 0; i < COUNT(rows); i++) {
        struct buffer buffer = {0};

        assert_true(buffer_add_base64(&buffer, rows[i][0], strlen(rows[i][0])));
        assert_string_equal(buffer.bytes, rows[i][1]);
        buffer_free(&buffer);
    }
}

static void percent_encoding_spares_only_unreserved_characters(void **state)
{
    (void)state;
    struct buffer buffer = {0};

    assert_true(buffer_add_percent_encoded(&buffer, "aZ9-._~ /&%\n\xc3\xa9"));
    assert_string_equal(buffer.bytes, "aZ9-._~%20%2F%26%25%0A%C3%A9");
    buffer_free(&buffer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_run_of_changes_leaves_what_a_plain_array_would_hold),
        cmocka_unit_test(a_queue_that_stays_short_does_not_grow),
        cmocka_unit_test(after_one_failure_every_addition_fails_and_nothing_is_lost),
        cmocka_unit_test(base64_is_padded_and_has_the_standard_alphabet),
        cmocka_unit_test(percent_encoding_spares_only_unreserved_characters),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
