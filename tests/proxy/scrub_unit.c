#include "jail/proxy/scrub.h"
#include "lib/base/problem.h"
#include "tests/base/unit.h"

#define SECRET "k3y/with+signs"
#define PLACEHOLDER "STAND-IN"
#define SCRUBBED "STAND-INxxxxxx"

/* Feeds the text in pieces of random sizes, and gathers what is passed on. */
static struct buffer pass(const char *secret, const char *text, bool ends)
{
    struct arena arena = {0};
    struct scrub_table table = {0};
    struct scrubber scrubber = {.table = &table};
    struct buffer output = {0};

    assert_true(scrub_table_add(&arena, &table, secret, PLACEHOLDER));
    while (*text != '\0') {
        const char *bytes = text;
        size_t length = strnlen(text, 1 + random_below(12));

        text += length;
        assert_true(scrub(&scrubber, &bytes, &length, ends && *text == '\0'));
        buffer_add(&output, bytes, length);
    }
    scrub_free(&scrubber);
    arena_free(&arena);
    return output;
}

static void expect(const char *secret, const char *text, bool ends, const char *expected)
{
    for (int round = 0; round < 50; round++) {
        struct buffer output = pass(secret, text, ends);

        assert_string_equal(output.bytes, expected);
        buffer_free(&output);
    }
}

static void a_secret_is_overwritten_wherever_the_pieces_part(void **state)
{
    (void)state;
    expect(SECRET, SECRET " and " SECRET SECRET, true, SCRUBBED " and " SCRUBBED SCRUBBED);
    expect(SECRET, "k3y/with+sign is another", true, "k3y/with+sign is another");
}

static void so_are_its_spellings_in_urls_and_json(void **state)
{
    (void)state;
    expect(SECRET, "k3y%2Fwith%2Bsigns", true, SCRUBBED "xxxx");
    expect(SECRET, "k3y%2fwith%2bsigns", true, SCRUBBED "xxxx");
    expect(SECRET, "k3y\\/with+signs", true, SCRUBBED "x");
    expect(SECRET, "k3y/with\\u002Bsigns", true, SCRUBBED "xxxxx");
}

static void so_is_its_base64_at_each_offset(void **state)
{
    (void)state;
    static const char *const texts[] = {SECRET, ":" SECRET, "u:" SECRET};

    for (size_t i = 0; i < COUNT(texts); i++) {
        struct buffer encoded = {0};

        buffer_add_base64(&encoded, texts[i], strlen(texts[i]));

        struct buffer output = pass(SECRET, encoded.bytes, true);

        assert_int_equal(output.length, encoded.length);
        assert_non_null(strstr(output.bytes, SCRUBBED "xxxx"));
        buffer_free(&encoded);
        buffer_free(&output);
    }
}

static void so_is_its_last_word_alone(void **state)
{
    (void)state;
    expect("Bearer " SECRET, "bad token " SECRET, true, "bad token " SCRUBBED);
}

static void any_last_word_is_kept_back_but_no_whole_line(void **state)
{
    (void)state;
    expect(SECRET, "data: k3y", false, "data: ");
    expect(SECRET, "data: abc", false, "data: ");
    expect(SECRET, "data: k3y\n", false, "data: k3y\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_overwritten_wherever_the_pieces_part),
        cmocka_unit_test(so_are_its_spellings_in_urls_and_json),
        cmocka_unit_test(so_is_its_base64_at_each_offset),
        cmocka_unit_test(so_is_its_last_word_alone),
        cmocka_unit_test(any_last_word_is_kept_back_but_no_whole_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
