/* The line reader, the parser and the writer that all speakers of MCP share. */
#include "lib/base/problem.h"
#include "lib/mcp/lines.h"
#include "lib/mcp/protocol.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

static json_t *parse(const char *text, unsigned options)
{
    return rpc_parse(text, strlen(text), options, NULL);
}

/* NULL expects a refusal. */
static void expect_rewritten(const char *text, unsigned options, const char *expected)
{
    json_t *value = parse(text, options);
    struct buffer written = {0};
    rpc_dump(&written, value);
    assert_string_equal(value ? written.bytes : "refused", expected ? expected : "refused");
    buffer_free(&written);
    json_decref(value);
}

/* Sends the input in pieces of that size. `seen` gets each line, or "!" for an overlong one. */
static void read_in_pieces(const char *input, size_t piece, struct buffer *seen)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct rpc_reader reader = {.limit = 5};
    while (!reader.has_ended) {
        size_t length = strnlen(input, piece);
        assert_true(length > 0 ? write(ends[1], input, length) > 0 : close(ends[1]) == 0);
        input += length;
        assert_int_equal(rpc_reader_fill(&reader, ends[0]), length);
        for (struct rpc_line line; rpc_reader_take(&reader, &line);)
            buffer_add_format(seen, "%.*s|", (int)line.length, line.text ? line.text : "!");
        assert_true(reader.unread.length <= reader.limit);
    }
    assert_null(reader.unread.bytes);
    close(ends[0]);
}

TEST(lines_are_the_same_however_the_bytes_arrive)
{
    static const char input[] = "a\n\n \t\r\n12345\n123456\nb\r\n12345678901234567890\nlast";
    for (size_t piece = 1; piece <= sizeof input; piece++) {
        struct buffer seen = {0};
        read_in_pieces(input, piece, &seen);
        assert_string_equal(seen.bytes, "a|12345|!|b\r|!|last|");
        buffer_free(&seen);
    }
}

TEST(kept_numbers_pass_through_unchanged)
{
    static const char *const texts[] = {
        "[0,-0,0.1,1.0,1.50,1E+2,1e400,-1e-400,3.141592653589793238462643383279]",
        "{\"a\":{\"b\":[18446744073709551616,7]},\"1.5\":\"\\\"2.5\\\\\",\"c\":2.5}",
        "[9223372036854775807,9223372036854775808,-9223372036854775808,-9223372036854775809]",
        "[true,false,null,\"\\u0000\\n\\u001F\\tü\",{},[]]",
        "12.30",
    };
    for (size_t i = 0; i < COUNT(texts); i++)
        expect_rewritten(texts[i], RPC_KEEP_NUMBERS, texts[i]);
}

TEST(keeping_numbers_takes_no_broken_ones)
{
    static const char *const texts[] = {"[01.5]", "[1.]", "[.5]",  "[1.5.5]", "[-]",      "[1e]",
                                        "[+1.5]", "1.5x", "[1.5,", "{1.5:1}", "[1.5 2.5]"};
    for (size_t i = 0; i < COUNT(texts); i++)
        expect_rewritten(texts[i], RPC_KEEP_NUMBERS | RPC_MEND, NULL);
}

TEST(a_kept_number_is_no_string_and_cannot_be_forged)
{
    json_t *values = parse("[2.5,\"2.5\",\"\\u00ff2.5\",3]", RPC_KEEP_NUMBERS);
    assert_null(rpc_c_string(json_array_get(values, 0)));
    assert_true(rpc_number(json_array_get(values, 0)) == 2.5);
    assert_false(rpc_is_number(json_array_get(values, 1)));
    assert_false(rpc_is_number(json_array_get(values, 2)));
    assert_true(json_is_integer(json_array_get(values, 3)));
    json_decref(values);
    expect_rewritten("\"\3772.5\"", RPC_KEEP_NUMBERS, NULL);
}

TEST(mending_changes_only_what_jansson_refuses)
{
    static const char text[] = "[7,0.1,100000000000000000000,\"\\ud83d\\ude00\\ud83d\\\\ud83d\"]";
    expect_rewritten(text, RPC_MEND, "[7,0.1,1e20,\"😀\uFFFD\\\\ud83d\"]");
    expect_rewritten(text, 0, NULL);
    expect_rewritten(text, RPC_KEEP_NUMBERS, NULL);
    expect_rewritten("[1e400]", RPC_MEND, NULL);
}

TEST(repeated_keys_can_be_refused)
{
    static const char text[] = "{\"p\":{\"name\":1.5,\"n\\u0061me\":2}}";
    expect_rewritten(text, RPC_KEEP_NUMBERS, "{\"p\":{\"name\":2}}");
    expect_rewritten(text, RPC_KEEP_NUMBERS | RPC_REFUSE_REPEATED_KEYS, NULL);
    expect_rewritten(text, RPC_MEND | RPC_REFUSE_REPEATED_KEYS, NULL);
}

TEST(a_value_that_cannot_be_written_adds_nothing)
{
    struct buffer line = {0};
    json_t *broken = json_pack("[so]", "fine", json_string_nocheck("\3771,2"));
    assert_true(rpc_dump_line(&line, json_true()));
    assert_false(rpc_dump_line(&line, broken));
    assert_false(rpc_dump_line(&line, NULL));
    assert_string_equal(line.bytes, "true\n");
    json_decref(broken);
    buffer_free(&line);
}

TEST(messages_are_classified)
{
#define RPC(members) "{\"jsonrpc\":\"2.0\"," members "}"
    static const struct {
        const char *text;
        enum rpc_kind kind;
    } cases[] = {
        {RPC("\"id\":99999999999999999999,\"method\":\"m\""), RPC_REQUEST},
        {RPC("\"method\":\"m\""), RPC_NOTIFICATION},
        {RPC("\"id\":\"a\",\"result\":{}"), RPC_RESULT},
        {RPC("\"error\":{}"), RPC_ERROR},
        {RPC("\"id\":null,\"method\":\"m\""), RPC_NOT_A_MESSAGE},
        {RPC("\"method\":1.5"), RPC_NOT_A_MESSAGE},
        {RPC("\"id\":1,\"result\":7"), RPC_NOT_A_MESSAGE},
        {"{\"jsonrpc\":2.0,\"method\":\"m\"}", RPC_NOT_A_MESSAGE},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        json_t *message = parse(cases[i].text, RPC_KEEP_NUMBERS);
        assert_non_null(message);
        assert_int_equal(rpc_classify(message), cases[i].kind);
        json_decref(message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_the_same_however_the_bytes_arrive),
        cmocka_unit_test(kept_numbers_pass_through_unchanged),
        cmocka_unit_test(keeping_numbers_takes_no_broken_ones),
        cmocka_unit_test(a_kept_number_is_no_string_and_cannot_be_forged),
        cmocka_unit_test(mending_changes_only_what_jansson_refuses),
        cmocka_unit_test(repeated_keys_can_be_refused),
        cmocka_unit_test(a_value_that_cannot_be_written_adds_nothing),
        cmocka_unit_test(messages_are_classified),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
