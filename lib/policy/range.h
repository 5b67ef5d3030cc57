/* Address ranges and ports. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct port_range {
    uint16_t first; /* 0: every port */
    uint16_t last;
};

struct range {
    int family;          /* AF_INET or AF_INET6; an IPv4-mapped address becomes AF_INET */
    uint8_t address[16]; /* network order; the bits past the prefix are zero */
    unsigned prefix;
    struct port_range ports;
};

struct ranges {
    struct range *items;
    size_t count;
};

enum {
    RANGE_TEXT_SIZE = 64
};

/* Both return NULL, or why the text is refused. */

/* "443" or "8000-8100". */
const char *range_parse_ports(const char *text, struct port_range *ports);

/* "10.1.2.3", "10.0.0.0/8:5432", "fd00::/8", "[fd00::1]:5432", "[fd00::]/8:443" and the like. */
const char *range_parse(const char *text, struct range *range);

/* Writes "ADDRESS/PREFIX", without the ports. */
void range_format(const struct range *range, char text[RANGE_TEXT_SIZE]);

/* Compares addresses alone, not ports. */
bool range_contains(const struct range *range, int family, const uint8_t *address);
