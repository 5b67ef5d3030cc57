/* What root accepts from the confined parser, which its input may have taken over. */
#include "admin/parser/parser.h"
#include "admin/parser/tree.h"
#include "lib/base/clock.h"

#include <errno.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

static const char sample[] = "{\"b\":[1,-2.5,true,false,null,\"a\\u0000\xc3\xa9\",{}],\"a\":[[]]}";

/* Takes over the value, and tells whether it survives the journey. */
static bool is_accepted(json_t *value, bool keeps_numbers)
{
    struct buffer encoded = {0};

    assert_true(tree_encode(&encoded, value));

    json_t *copy = tree_decode(encoded.bytes, encoded.length, keeps_numbers);
    bool is_there = copy != NULL;

    assert_true(!is_there || json_equal(copy, value));
    json_decref(copy);
    json_decref(value);
    buffer_free(&encoded);
    return is_there;
}

static void every_kind_of_value_arrives_unchanged(void **state)
{
    (void)state;
    assert_true(is_accepted(json_loads(sample, JSON_ALLOW_NUL, NULL), false));
}

static void only_what_json_text_could_give_is_accepted(void **state)
{
    json_t *with_nul = json_object();
    json_t *with_number = json_object();

    (void)state;
    json_object_setn_new(with_nul, "a\0b", 3, json_null());
    json_object_set_new_nocheck(with_number, "\3771", json_null());
    assert_false(is_accepted(with_nul, true));
    assert_false(is_accepted(with_number, true));
    assert_false(is_accepted(json_string_nocheck("\xc3"), true));
    assert_true(is_accepted(json_string_nocheck("\3771e400"), true));
    assert_false(is_accepted(json_string_nocheck("\3771e400"), false));
    assert_false(is_accepted(json_string_nocheck("\3771,\"hidden\":2"), true));
}

static json_t *nested(unsigned depth)
{
    json_t *value = json_array();

    while (--depth > 0)
        value = json_pack("[o]", value);
    return value;
}

static json_t *many(size_t count)
{
    json_t *value = json_array();

    while (--count > 0)
        json_array_append_new(value, json_null());
    return value;
}

static void depth_and_number_of_values_are_limited(void **state)
{
    (void)state;
    assert_true(is_accepted(nested(TREE_MAX_DEPTH), false));
    assert_false(is_accepted(nested(TREE_MAX_DEPTH + 1), false));
    assert_false(is_accepted(many(TREE_MAX_VALUES + 1), false));
}

static void a_cut_or_damaged_tree_is_refused_or_is_valid_json(void **state)
{
    json_t *value = json_loads(sample, JSON_ALLOW_NUL, NULL);
    struct buffer encoded = {0};

    (void)state;
    tree_encode(&encoded, value);
    assert_null(tree_decode(encoded.bytes, encoded.length + 1, true));
    for (size_t at = 0; at < encoded.length; at++) {
        char original = encoded.bytes[at];

        assert_null(tree_decode(encoded.bytes, at, true));
        for (int byte = 0; byte <= UINT8_MAX; byte++) {
            encoded.bytes[at] = (char)byte;

            json_t *damaged = tree_decode(encoded.bytes, encoded.length, false);
            char *text = json_dumps(damaged, JSON_ENCODE_ANY);

            assert_true(damaged == NULL || text != NULL);
            free(text);
            json_decref(damaged);
        }
        encoded.bytes[at] = original;
    }
    json_decref(value);
    buffer_free(&encoded);
}

/* The error of a receive after only a header with that size was sent. */
static int failure_after_header(uint32_t size)
{
    struct message message;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_true(write(ends[1], (uint32_t[]){MESSAGE_TREE, size}, 2 * sizeof size) > 0);
    assert_false(message_receive(ends[0], clock_now_ms() + 300, &message));

    int failure = errno;

    close(ends[0]);
    close(ends[1]);
    return failure;
}

static void a_message_that_is_too_long_or_never_ends_is_given_up(void **state)
{
    (void)state;
    assert_int_equal(failure_after_header(PARSER_MAX_MESSAGE + 1), EMSGSIZE);
    assert_int_equal(failure_after_header(1), ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_value_arrives_unchanged),
        cmocka_unit_test(only_what_json_text_could_give_is_accepted),
        cmocka_unit_test(depth_and_number_of_values_are_limited),
        cmocka_unit_test(a_cut_or_damaged_tree_is_refused_or_is_valid_json),
        cmocka_unit_test(a_message_that_is_too_long_or_never_ends_is_given_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
