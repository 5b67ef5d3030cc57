#include "jail/proxy/address.h"

#include "lib/policy/neighbour_watch.h"
#include "lib/policy/reach.h"

#include <ifaddrs.h>
#include <netdb.h>

enum {
    IPV4_IN_IPV6 = 12 /* where a mapped address holds its IPv4 address */
};

/* Gives an IPv4 address in its mapped form, and any other family as the unspecified address. */
static struct in6_addr as_ipv6(const struct sockaddr *address)
{
    struct in6_addr result = IN6ADDR_ANY_INIT;
    if (address && address->sa_family == AF_INET6)
        result = ((const struct sockaddr_in6 *)address)->sin6_addr;
    if (address && address->sa_family == AF_INET) {
        result.s6_addr16[5] = UINT16_MAX;
        result.s6_addr32[3] = ((const struct sockaddr_in *)address)->sin_addr.s_addr;
    }
    return result;
}

static uint16_t port_of(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->ipv4.sin_port
                                                   : address->ipv6.sin6_port);
}

static bool is_own(const union address *address, bool if_unknown)
{
    static const struct range loopback = {AF_INET, {IN_LOOPBACKNET}, 8, {0, 0}};
    const struct in6_addr wanted = as_ipv6(&address->any);
    struct ifaddrs *interfaces;
    bool is_found = address_is_within(&loopback, address);
    if (is_found)
        return true;
    if (getifaddrs(&interfaces) != 0)
        return if_unknown;
    for (const struct ifaddrs *each = interfaces; each && !is_found; each = each->ifa_next) {
        const struct in6_addr own = as_ipv6(each->ifa_addr);
        is_found = IN6_ARE_ADDR_EQUAL(&own, &wanted);
    }
    freeifaddrs(interfaces);
    return is_found;
}

bool address_may_be_own(const union address *address)
{
    return is_own(address, true);
}

/* The firewall cannot see where the site's proxy connects for us, so this must fail closed by
 * itself: while the host's links cannot be read, every address counts as a neighbour. */
static enum address_place place_of(const union address *address)
{
    static struct neighbour_watch watch = NEIGHBOUR_WATCH_START;
    struct problem ignored;
    if (is_own(address, false))
        return PLACE_THIS_HOST;
    neighbour_watch_update(&watch, &ignored);
    for (size_t i = 0; i < watch.neighbours.count; i++)
        if (address_is_within(&watch.neighbours.items[i], address))
            return PLACE_NEIGHBOUR;
    return PLACE_ELSEWHERE;
}

bool address_is_permitted(const struct profile *profile, const union address *address)
{
    const struct in6_addr mapped = as_ipv6(&address->any);
    return reach_permits(profile, AF_INET6, mapped.s6_addr, port_of(address), place_of(address));
}

bool address_is_forbidden(const union address *address)
{
    struct range everything[] = {{.family = AF_INET}, {.family = AF_INET6}};
    const struct profile widest = {.network = NETWORK_EXTERNAL,
                                   .allow = {.items = everything, .count = COUNT(everything)}};
    return !address_is_permitted(&widest, address);
}

bool address_is_within(const struct range *range, const union address *address)
{
    const struct in6_addr mapped = as_ipv6(&address->any);
    if (IN6_IS_ADDR_V4MAPPED(&mapped))
        return range_contains(range, AF_INET, mapped.s6_addr + IPV4_IN_IPV6);
    return range_contains(range, AF_INET6, mapped.s6_addr);
}

const char *address_format(const union address *address, char text[DESTINATION_TEXT_SIZE])
{
    struct destination numeric = {.port = port_of(address)};
    getnameinfo(&address->any, sizeof *address, numeric.host, sizeof numeric.host, NULL, 0,
                NI_NUMERICHOST);
    return destination_format(&numeric, 0, text);
}
