#include "jail/proxy/destination.h"
#include "lib/base/problem.h"
#include "tests/base/unit.h"

static bool parse(struct destination *destination, const char *text, uint16_t default_port)
{
    return destination_parse(destination, text, strlen(text), default_port);
}

static void a_destination_has_one_spelling(void **state)
{
    (void)state;
    static const struct {
        const char *typed;
        const char *spelled;
        bool is_address;
    } rows[] = {
        {"API.Example.com.", "api.example.com:443", false},
        {"example.com:0080", "example.com:80", false},
        {"192.0.2.1:65535", "192.0.2.1:65535", true},
        {"[2001:DB8:0::1]", "[2001:db8::1]:443", true},
        {"[::ffff:c000:201]:8", "192.0.2.1:8", true},
    };
    struct destination destination;
    char text[DESTINATION_TEXT_SIZE];

    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_true(parse(&destination, rows[i].typed, HTTPS_PORT));
        assert_string_equal(destination_format(&destination, 0, text), rows[i].spelled);
        assert_int_equal(destination.is_address, rows[i].is_address);
    }
}

static void what_a_resolver_could_read_otherwise_is_refused(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "",
        ".",
        "a..b",
        "a b",
        "user@a",
        "a/b",
        "0x7f.1",
        "2130706433",
        "127.1",
        "0177.0.0.1",
        "a:",
        "a:0",
        "a:65536",
        "a:4294967297",
        "a:+1",
        "a:1:2",
        "::1",
        "[::1",
        "[::1]x",
        "[a]",
        "[192.0.2.1]",
        "[fe80::1%lo]",
    };
    struct destination destination;

    for (size_t i = 0; i < COUNT(texts); i++)
        if (parse(&destination, texts[i], HTTPS_PORT))
            fail_msg("accepted '%s'", texts[i]);
    assert_false(destination_parse(&destination, "a\0b", 3, HTTPS_PORT));
    assert_false(parse(&destination, "example.com", 0));
}

static void names_and_labels_end_at_the_limits_of_dns(void **state)
{
    (void)state;
    struct destination destination;
    char name[HOST_SIZE];

    memset(name, 'g', sizeof name);
    assert_true(destination_set(&destination, name, 63, HTTP_PORT));
    assert_false(destination_set(&destination, name, 64, HTTP_PORT));
    for (size_t i = 49; i < sizeof name; i += 50)
        name[i] = '.';
    assert_true(destination_set(&destination, name, 253, HTTP_PORT));
    assert_false(destination_set(&destination, name, 254, HTTP_PORT));
}

static void whatever_is_accepted_reads_back_the_same(void **state)
{
    (void)state;
    static const char *const pieces[] = {"a", "B", ".", ":", "80", "[", "]", "[::1]", "192.0.2.1"};
    int accepted = 0;

    for (int round = 0; round < 20000; round++) {
        struct destination first;
        struct destination second;
        char text[DESTINATION_TEXT_SIZE] = "";
        char *end = text;

        for (uint32_t count = random_below(6); count > 0; count--)
            end = stpcpy(end, pieces[random_below(COUNT(pieces))]);
        if (!parse(&first, text, HTTPS_PORT))
            continue;
        accepted++;
        assert_true(parse(&second, destination_format(&first, HTTP_PORT, text), HTTP_PORT));
        assert_true(destination_equals(&first, &second));
    }
    assert_true(accepted > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_destination_has_one_spelling),
        cmocka_unit_test(what_a_resolver_could_read_otherwise_is_refused),
        cmocka_unit_test(names_and_labels_end_at_the_limits_of_dns),
        cmocka_unit_test(whatever_is_accepted_reads_back_the_same),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
