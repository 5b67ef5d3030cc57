/* reach_permits, which must agree with the rules since both come from one list. */
#include "lib/policy/reach.h"

#include <arpa/inet.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const struct profile none = {.network = NETWORK_NONE};
static const struct profile local = {.network = NETWORK_LOCAL};
static const struct profile external = {.network = NETWORK_EXTERNAL, .dns = true};

static bool ask(const struct profile *profile, const char *text, uint16_t port,
                enum address_place place)
{
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    uint8_t address[16];

    assert_int_equal(inet_pton(family, text, address), 1);
    return reach_permits(profile, family, address, port, place);
}

static void each_address_belongs_to_at_most_one_kind_of_profile(void **state)
{
    static const struct {
        const char *address;
        const struct profile *owner;
    } rows[] = {
        {"9.255.255.255", &external},
        {"10.0.0.0", &local},
        {"10.255.255.255", &local},
        {"11.0.0.0", &external},
        {"172.15.255.255", &external},
        {"172.31.255.255", &local},
        {"172.32.0.0", &external},
        {"100.127.255.255", &local},
        {"100.128.0.0", &external},
        {"::1", &local},
        {"fdff::1", &local},
        {"2001:db8::1", &external},
        {"::ffff:10.0.0.1", &local},
        {"::ffff:203.0.113.1", &external},
        {"64:ff9b::203.0.113.1", &external},
        {"64:ff9b::127.0.0.1", NULL},
        {"64:ff9b:1::1", NULL},
        {"::10.0.0.1", NULL},
        {"2002:a00:1::1", NULL},
        {"2001::1", NULL},
        {"0.0.0.0", NULL},
        {"::", NULL},
        {"::ffff:169.254.0.1", NULL},
        {"febf::1", NULL},
        {"224.0.0.1", NULL},
        {"255.255.255.255", NULL},
        {"100.100.100.200", NULL},
        {"168.63.129.16", NULL},
        {"fd00:ec2::254", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(rows); i++)
        if (ask(&none, rows[i].address, 443, PLACE_ELSEWHERE) ||
            ask(&local, rows[i].address, 443, PLACE_ELSEWHERE) != (rows[i].owner == &local) ||
            ask(&external, rows[i].address, 443, PLACE_ELSEWHERE) != (rows[i].owner == &external))
            fail_msg("wrong verdict on %s", rows[i].address);
}

static void the_hosts_own_public_address_is_local(void **state)
{
    (void)state;
    assert_true(ask(&local, "203.0.113.2", 443, PLACE_THIS_HOST));
    assert_false(ask(&external, "203.0.113.2", 443, PLACE_THIS_HOST));
    assert_false(ask(&local, "fe80::1", 443, PLACE_THIS_HOST));
}

static void a_neighbour_at_a_public_address_belongs_to_neither(void **state)
{
    (void)state;
    assert_true(ask(&external, "2001:db8:5::10", 443, PLACE_ELSEWHERE));
    assert_false(ask(&external, "2001:db8:5::10", 443, PLACE_NEIGHBOUR));
    assert_false(ask(&local, "2001:db8:5::10", 443, PLACE_NEIGHBOUR));
}

static void allow_comes_before_deny_which_comes_before_ports(void **state)
{
    struct range allow;
    struct range deny;
    struct port_range ports = {440, 443};
    struct profile profile = external;

    (void)state;
    assert_null(range_parse("198.51.100.7:22", &allow));
    assert_null(range_parse("198.51.100.0/24", &deny));
    profile.allow = (struct ranges){&allow, 1};
    profile.deny = (struct ranges){&deny, 1};
    profile.limits_ports = true;
    profile.ports = &ports;
    profile.port_count = 1;
    assert_true(ask(&profile, "198.51.100.7", 22, PLACE_ELSEWHERE));
    assert_false(ask(&profile, "198.51.100.7", 443, PLACE_ELSEWHERE));
    assert_false(ask(&profile, "64:ff9b::198.51.100.7", 443, PLACE_ELSEWHERE));
    assert_true(ask(&profile, "203.0.113.1", 443, PLACE_ELSEWHERE));
    assert_false(ask(&profile, "203.0.113.1", 444, PLACE_ELSEWHERE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_address_belongs_to_at_most_one_kind_of_profile),
        cmocka_unit_test(the_hosts_own_public_address_is_local),
        cmocka_unit_test(a_neighbour_at_a_public_address_belongs_to_neither),
        cmocka_unit_test(allow_comes_before_deny_which_comes_before_ports),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
