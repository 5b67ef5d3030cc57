#include "lib/policy/link_network.h"

#include <netinet/in.h>

enum {
    WIDEST_IPV4_LINK = 8,
    WIDEST_IPV6_LINK = 16,
};

static const uint8_t *bytes_of(const struct sockaddr *address)
{
    if (address->sa_family == AF_INET)
        return (const uint8_t *)&((const struct sockaddr_in *)address)->sin_addr;
    return ((const struct sockaddr_in6 *)address)->sin6_addr.s6_addr;
}

struct range link_network_of(const struct sockaddr *address, const struct sockaddr *mask)
{
    struct range range = {.family = address->sa_family};
    size_t size = range.family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);

    for (size_t i = 0; i < size; i++) {
        range.address[i] = bytes_of(address)[i];
        range.prefix += (unsigned)__builtin_popcount(bytes_of(mask)[i]);
    }
    return range;
}

bool link_network_is_too_wide(const struct range *range)
{
    return range->prefix < (range->family == AF_INET ? WIDEST_IPV4_LINK : WIDEST_IPV6_LINK);
}
