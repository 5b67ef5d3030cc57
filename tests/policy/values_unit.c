#include "lib/base/escape.h"
#include "lib/policy/path.h"
#include "lib/policy/profile.h"
#include "lib/policy/text.h"
#include "lib/policy/values.h"
#include "tests/base/unit.h"

#include <stdio.h>
#include <sys/socket.h>

#define HEAD "[profile]\nuser = u\nnetwork = local\n"

static struct arena arena;
static struct problem problem;

static bool read_profile(const char *rest, struct profile *profile)
{
    int file = file_with(arena_format(&arena, HEAD "%s", rest));
    bool is_read = profile_read(&arena, file, "p.ini", "p", profile, &problem);

    close(file);
    return is_read;
}

static void the_default_limits_are_the_documented_ones(void **state)
{
    struct profile typed;

    (void)state;
    assert_true(
        read_profile("[limits]\nmemory=512M\ncpu=0.5\ntasks=128\nopen_files=1024\nnice=10\n"
                     "tmp=64M\nio_read=10M\nio_write=5M\nburst=5s\nstartup=10s\nlifetime=none\n"
                     "state=1G\ncgroup=auto\n",
                     &typed));
    assert_memory_equal(&typed.limits, &limits_default,
                        offsetof(struct limits, cgroup_required) + 1);
}

static void quantities_take_their_units(void **state)
{
    struct profile profile;

    (void)state;
    assert_true(read_profile("[limits]\nmemory = 1.5 GiB\ncpu = 2 cores\ntmp = 8192\nnice = 0\n"
                             "io_read = None\nstartup = .25\nlifetime = 2 Hours\ncgroup = Required",
                             &profile));
    assert_int_equal(profile.limits.memory, 1610612736);
    assert_int_equal(profile.limits.cpu_millicores, 2000);
    assert_int_equal(profile.limits.tmp, 8192);
    assert_int_equal(profile.limits.nice, 0);
    assert_int_equal(profile.limits.io_read, LIMIT_NONE);
    assert_int_equal(profile.limits.startup_ms, 250);
    assert_int_equal(profile.limits.lifetime_ms, 7200000);
    assert_true(profile.limits.cgroup_required);
}

static void a_doubtful_quantity_is_refused(void **state)
{
    static const char *const lines[] = {
        "memory = 0",
        "memory = -1G",
        "memory = 1e9",
        "memory = 1,5G",
        "memory = M",
        "memory =",
        "memory = 1G1",
        "memory = 1|m|",
        "memory = 1.2.3G",
        "memory = 0x10M",
        "cpu = 0",
        "cpu = 50%",
        "cpu = 0,5",
        "tasks = 1.024",
        "tasks = 0",
        "nice = -5",
        "nice = 20",
        "tmp = none",
        "startup = 0",
        "startup = 5 weeks",
        "cgroup = yes",
        "memory = 99999999999999999T",
        "memory = 18446744073709551617M",
    };
    struct profile profile;

    (void)state;
    for (size_t i = 0; i < COUNT(lines); i++) {
        if (read_profile(arena_format(&arena, "[limits]\n%s", lines[i]), &profile))
            fail_msg("took %s", lines[i]);
        assert_non_null(strstr(problem.text, "p.ini:5: "));
    }
}

static void ranges_take_ports_in_both_families(void **state)
{
    static const struct {
        const char *typed;
        const char *range;
        unsigned first;
        unsigned last;
    } rows[] = {
        {"10.1.2.3", "10.1.2.3/32", 0, 0},           {"10.0.0.0/8:5432", "10.0.0.0/8", 5432, 5432},
        {"0.0.0.0/0:1-1023", "0.0.0.0/0", 1, 1023},  {"::/0", "::/0", 0, 0},
        {"FD00::1:443", "fd00::1:443/128", 0, 0},    {"[fd00::1]", "fd00::1/128", 0, 0},
        {"[fd00::1]:443", "fd00::1/128", 443, 443},  {"[fd00::]/8:443", "fd00::/8", 443, 443},
        {"[fd00::/8]:443", "fd00::/8", 443, 443},    {"fd00::/8:443", "fd00::/8", 443, 443},
        {"::ffff:10.0.0.0/104", "10.0.0.0/8", 0, 0},
    };
    char text[RANGE_TEXT_SIZE];
    struct range range;

    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++) {
        assert_null(range_parse(rows[i].typed, &range));
        range_format(&range, text);
        assert_string_equal(text, rows[i].range);
        assert_int_equal(range.ports.first, rows[i].first);
        assert_int_equal(range.ports.last, rows[i].last);
    }
}

static void a_doubtful_range_is_refused(void **state)
{
    static const char *const typed[] = {
        "",
        "10.1",
        "010.1.2.3",
        "10.1.2.3/8",
        "10.0.0.0/33",
        "10.0.0.0/",
        "10.1.2.3:",
        "10.1.2.3:0",
        "10.1.2.3:65536",
        "10.1.2.3:9-8",
        "db.example",
        "[fd00::1",
        "[fd00::1]x",
        "fd00::/129",
        "fe80::1%eth0",
        "1.1.1.1 2.2.2.2",
        "1.1.1.1 -j ACCEPT",
    };
    struct range range;

    (void)state;
    for (size_t i = 0; i < COUNT(typed); i++)
        if (range_parse(typed[i], &range) == NULL)
            fail_msg("took %s", typed[i]);
}

static void any_range_reads_back_and_holds_just_its_addresses(void **state)
{
    (void)state;
    for (int round = 0; round < 2000; round++) {
        struct range range = {.family = round % 2 ? AF_INET : AF_INET6};
        struct range again;
        char text[RANGE_TEXT_SIZE];

        range.prefix = 1 + random_below(range.family == AF_INET ? 32 : 128);
        for (unsigned bit = 0; bit < range.prefix; bit++)
            range.address[bit / 8] |= (uint8_t)(random_below(2) << (7 - bit % 8));
        range_format(&range, text);
        assert_null(range_parse(text, &again));
        assert_memory_equal(&range, &again, sizeof range);
        assert_true(range_contains(&range, range.family, again.address));

        unsigned flipped = random_below(range.family == AF_INET ? 32 : 128);

        again.address[flipped / 8] ^= (uint8_t)(0x80 >> flipped % 8);
        assert_int_equal(range_contains(&range, range.family, again.address),
                         flipped >= range.prefix);
    }
}

static void an_empty_list_of_ports_is_not_every_port(void **state)
{
    struct profile profile;

    (void)state;
    assert_false(read_profile("[network]\ndeny = 10.0.0.1 ;10.0.0.2", &profile));
    assert_true(read_profile("", &profile));
    assert_false(profile.limits_ports);
    assert_true(read_profile("[network]\nports =", &profile));
    assert_true(profile.limits_ports);
    assert_int_equal(profile.port_count, 0);
}

static void any_bytes_escape_to_one_plain_line_that_fits(void **state)
{
    (void)state;
    for (int round = 0; round < 5000; round++) {
        char text[40] = "";
        char escaped[64];
        char twice[sizeof escaped * 4];
        size_t size = 1 + random_below(sizeof escaped);

        for (size_t i = 0; i < sizeof text - 1; i++)
            text[i] = (char)random_below(256);
        escape_string(escaped, size, text);
        assert_true(strlen(escaped) < size);
        assert_true(text_is_plain(escaped));
        escape_string(twice, sizeof twice, escaped);
        assert_string_equal(twice, escaped);
    }
}

static void any_quoted_words_come_back_whole(void **state)
{
    static const char letters[] = "ab \t\"#;\\$=";
    const struct ini_entry entry = {.path = "m.ini", .key = "command"};

    (void)state;
    for (int round = 0; round < 500; round++) {
        char word[8] = "";
        struct list words;

        for (size_t i = random_below(sizeof word); i-- > 0;)
            word[i] = letters[random_below(sizeof letters - 1)];
        assert_true(values_read_words(
            &arena, &entry, arena_format(&arena, " x\t'%s' y'%s'", word, word), &words, &problem));
        assert_int_equal(words.count, 3);
        assert_string_equal(words.items[1], word);
        assert_string_equal(words.items[2] + 1, word);
    }
}

static void a_path_is_made_plain_and_compared_by_component(void **state)
{
    const struct ini_entry entry = {.path = "m.ini", .key = "x"};
    const char *path;

    (void)state;
    assert_true(path_read(&arena, &entry, "//a/./..b/c../", &path, &problem));
    assert_string_equal(path, "/a/..b/c..");
    assert_true(path_read(&arena, &entry, "/./", &path, &problem));
    assert_string_equal(path, "/");
    assert_false(path_read(&arena, &entry, "/a/..", &path, &problem));
    assert_true(path_is_within("/usr/lib", "/usr") && path_is_within("/usr", "/"));
    assert_false(path_is_within("/usr2", "/usr") || path_is_within("/", "/usr"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_default_limits_are_the_documented_ones),
        cmocka_unit_test(quantities_take_their_units),
        cmocka_unit_test(a_doubtful_quantity_is_refused),
        cmocka_unit_test(ranges_take_ports_in_both_families),
        cmocka_unit_test(a_doubtful_range_is_refused),
        cmocka_unit_test(any_range_reads_back_and_holds_just_its_addresses),
        cmocka_unit_test(an_empty_list_of_ports_is_not_every_port),
        cmocka_unit_test(any_bytes_escape_to_one_plain_line_that_fits),
        cmocka_unit_test(any_quoted_words_come_back_whole),
        cmocka_unit_test(a_path_is_made_plain_and_compared_by_component),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);

    arena_free(&arena);
    return failures;
}
