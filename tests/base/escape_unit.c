#include "lib/base/buffer.h"
#include "lib/base/escape.h"
#include "lib/base/problem.h"
#include "tests/base/unit.h"

#include <stdlib.h>

static void expect(const char *text, unsigned options, const char *expected)
{
    char escaped[100];

    assert_int_equal(escape_bytes(escaped, sizeof escaped, text, strlen(text), options),
                     strlen(text));
    assert_string_equal(escaped, expected);
}

static void text_in_any_script_stays(void **state)
{
    (void)state;
    expect("caf\u00e9 \u65e5\u672c \U0001f512", 0, "caf\u00e9 \u65e5\u672c \U0001f512");
}

static void what_could_steer_a_terminal_is_escaped(void **state)
{
    (void)state;
    expect("\033[2J\n\t\177", 0, "\\033[2J\\012\\011\\177");
    expect("\033[2J", ESCAPE_HEX, "\\x1b[2J");
    expect("\xc2\x9b", ESCAPE_HEX, "\\xc2\\x9b");
    expect("\xe2\x80\xae\xe2\x80\xac", ESCAPE_HEX, "\\xe2\\x80\\xae\\xe2\\x80\\xac");
    expect("\xe2\x81\xa9", ESCAPE_HEX, "\\xe2\\x81\\xa9");
    expect("\xff\xc3(", ESCAPE_HEX, "\\xff\\xc3(");
}

static void lines_can_be_kept_but_not_overwritten(void **state)
{
    (void)state;
    expect("a\tb\r\nc\n", ESCAPE_KEEP_LINES, "a\tb\r\nc\n");
    expect("a\rb\r", ESCAPE_KEEP_LINES, "a\\015b\\015");
}

static void random_text(struct buffer *text)
{
    static const char *const pieces[] = {"a", "\n", "\r", "\u00e9", "\xe2\x80\xa8", "\U0001f512"};

    buffer_add_string(text, "");
    for (uint32_t count = random_below(30); count > 0; count--) {
        if (random_below(3) == 0)
            buffer_add(text, &(char){(char)random_below(256)}, 1);
        else
            buffer_add_string(text, pieces[random_below(COUNT(pieces))]);
    }
}

static void escaping_in_pieces_gives_the_same_text_which_needs_no_more(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        unsigned options = random_below(4);
        size_t room = 5 + random_below(20);
        char *piece = malloc(room); /* the sanitizer guards its end */
        struct buffer text = {0};
        struct buffer joined = {0};
        char whole[1000];
        char twice[sizeof whole];

        random_text(&text);
        escape_bytes(whole, sizeof whole, text.bytes, text.length, options);
        do {
            buffer_drop(&text, escape_bytes(piece, room, text.bytes, text.length, options));
            buffer_add_string(&joined, piece);
        } while (text.length > 0);
        assert_string_equal(joined.bytes, whole);
        escape_bytes(twice, sizeof twice, whole, strlen(whole), options);
        assert_string_equal(twice, whole);
        free(piece);
        buffer_free(&text);
        buffer_free(&joined);
    }
}

static void a_line_that_is_too_long_is_cut_and_stays_one_line(void **state)
{
    (void)state;
    char text[2 * LINE_SIZE] = "";
    char line[sizeof text] = "";
    int file = file_with("");

    memset(text, '\n', sizeof text - 1);
    assert_true(escape_write_line(file, "name: ", text));

    ssize_t length = pread(file, line, sizeof line - 1, 0);

    assert_in_range(length, LINE_SIZE - 10, LINE_SIZE);
    assert_memory_equal(line, "name: \\012", strlen("name: \\012"));
    assert_ptr_equal(strchr(line, '\n'), line + length - 1);
    close(file);
    assert_false(escape_write_line(file, "", "closed"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_in_any_script_stays),
        cmocka_unit_test(what_could_steer_a_terminal_is_escaped),
        cmocka_unit_test(lines_can_be_kept_but_not_overwritten),
        cmocka_unit_test(escaping_in_pieces_gives_the_same_text_which_needs_no_more),
        cmocka_unit_test(a_line_that_is_too_long_is_cut_and_stays_one_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
