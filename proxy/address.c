#include "proxy/address.h"

#include "policy/reach.h"

#include <ifaddrs.h>
#include <netinet/in.h>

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

/* This only words the refusal: where it errs, the owner rules still decide. */
static bool is_own(const struct in6_addr *address)
{
    struct ifaddrs *interfaces;
    bool is_found = false;
    if (getifaddrs(&interfaces) != 0)
        return false;
    for (const struct ifaddrs *each = interfaces; each && !is_found; each = each->ifa_next) {
        const struct in6_addr own = as_ipv6(each->ifa_addr);
        is_found = IN6_ARE_ADDR_EQUAL(&own, address);
    }
    freeifaddrs(interfaces);
    return is_found;
}

bool address_is_permitted(const struct profile *profile, const struct sockaddr *found,
                          uint16_t port)
{
    const struct in6_addr address = as_ipv6(found);
    return reach_permits(profile, AF_INET6, address.s6_addr, port, is_own(&address));
}
