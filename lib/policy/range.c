#include "lib/policy/range.h"

#include <arpa/inet.h>
#include <bsd/string.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAPPED_PREFIX = 96
};

static bool parse_number(const char *text, unsigned most, unsigned *number)
{
    size_t length = strspn(text, "0123456789");

    if (length == 0 || length > 5 || text[length] != '\0')
        return false;
    *number = (unsigned)strtoul(text, NULL, 10);
    return *number <= most;
}

/* Ends the string at the separator and returns what followed, or NULL if there is none. */
static char *cut_at(char *separator)
{
    if (separator == NULL)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

const char *range_parse_ports(const char *text, struct port_range *ports)
{
    const char *refusal = "a port is a number from 1 to 65535, or a range like 8000-8100";
    char copy[sizeof "65535-65535"];
    unsigned first;
    unsigned last;

    if (strlcpy(copy, text, sizeof copy) >= sizeof copy)
        return refusal;

    const char *second = cut_at(strchr(copy, '-'));

    if (!parse_number(copy, UINT16_MAX, &first) ||
        !parse_number(second ? second : copy, UINT16_MAX, &last) || first == 0 || last < first)
        return refusal;
    *ports = (struct port_range){(uint16_t)first, (uint16_t)last};
    return NULL;
}

static unsigned bits_of(int family)
{
    return family == AF_INET ? 32 : 128;
}

static bool bit_at(const uint8_t *address, unsigned place)
{
    return address[place / 8] & (0x80U >> place % 8);
}

/* The kernel sends to an IPv4-mapped address over IPv4, so only an IPv4 rule would match it. */
static void unmap(struct range *range)
{
    static const uint8_t mapped[MAPPED_PREFIX / 8] = {[10] = 0xff, [11] = 0xff};

    if (range->family != AF_INET6 || range->prefix < MAPPED_PREFIX ||
        memcmp(range->address, mapped, sizeof mapped) != 0)
        return;
    memmove(range->address, range->address + sizeof mapped, 4);
    memset(range->address + 4, 0, sizeof mapped);
    range->family = AF_INET;
    range->prefix -= MAPPED_PREFIX;
}

/* Takes off the port and the brackets. A bare IPv6 address has no port, unless after a prefix. */
static char *cut_ports(char *text)
{
    char *colon = strrchr(text, ':');
    const char *address_end = strpbrk(text, "]/");
    bool has_ports = colon == strchr(text, ':') || (address_end != NULL && colon > address_end);
    char *ports = has_ports ? cut_at(colon) : NULL;
    char *bracket = strchr(text, ']');

    if (text[0] == '[' && bracket != NULL && (bracket[1] == '\0' || bracket[1] == '/')) {
        memmove(bracket, bracket + 1, strlen(bracket));
        memmove(text, text + 1, strlen(text));
    }
    return ports;
}

const char *range_parse(const char *text, struct range *range)
{
    const char *refusal =
        "write an address or range like 10.1.2.3:5432, 10.0.0.0/8 or [fd00::1]:443, "
        "not a host name, with commas between";
    char copy[RANGE_TEXT_SIZE];

    *range = (struct range){0};
    if (strlcpy(copy, text, sizeof copy) >= sizeof copy)
        return refusal;

    const char *ports = cut_ports(copy);
    const char *prefix = cut_at(strchr(copy, '/'));

    range->family = strchr(copy, ':') ? AF_INET6 : AF_INET;
    range->prefix = bits_of(range->family);
    if (inet_pton(range->family, copy, range->address) != 1)
        return refusal;
    if (prefix != NULL && !parse_number(prefix, bits_of(range->family), &range->prefix))
        return "the prefix after / is at most 32 for IPv4 and 128 for IPv6";
    for (unsigned place = range->prefix; place < bits_of(range->family); place++)
        if (bit_at(range->address, place))
            return "the address has bits set past its prefix; write the range's first address, or "
                   "leave the prefix out for one host";
    unmap(range);
    return ports == NULL ? NULL : range_parse_ports(ports, &range->ports);
}

void range_format(const struct range *range, char text[RANGE_TEXT_SIZE])
{
    char address[INET6_ADDRSTRLEN] = "";

    inet_ntop(range->family, range->address, address, sizeof address);
    snprintf(text, RANGE_TEXT_SIZE, "%s/%u", address, range->prefix);
}

bool range_contains(const struct range *range, int family, const uint8_t *address)
{
    if (family != range->family)
        return false;
    for (unsigned place = 0; place < range->prefix; place++)
        if (bit_at(address, place) != bit_at(range->address, place))
            return false;
    return true;
}
