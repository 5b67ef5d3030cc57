#include "lib/policy/reach.h"

#include "lib/base/problem.h"

#include <sys/socket.h>

// clang-format off
#define V4(a, b, c, d, bits) {.family = AF_INET, .address = {a, b, c, d}, .prefix = (bits)}
#define GROUP(group) (group) >> 8, (group) & 0xff
#define V6(a, b, c, g, h, bits) /* a:b:c::g:h */ \
    {.family = AF_INET6, .prefix = (bits),       \
     .address = {GROUP(a), GROUP(b), GROUP(c), [12] = GROUP(g), GROUP(h)}}
// clang-format on

const struct known_range reach_ranges[] = {
    {RANGE_FORBIDDEN, "unspecified", V4(0, 0, 0, 0, 8)},
    {RANGE_FORBIDDEN, "unspecified", V6(0, 0, 0, 0, 0, 128)},
    {RANGE_FORBIDDEN, "link-local, and most clouds' metadata", V4(169, 254, 0, 0, 16)},
    {RANGE_FORBIDDEN, "link-local", V6(0xfe80, 0, 0, 0, 0, 10)},
    {RANGE_FORBIDDEN, "multicast", V4(224, 0, 0, 0, 4)},
    {RANGE_FORBIDDEN, "multicast", V6(0xff00, 0, 0, 0, 0, 8)},
    {RANGE_FORBIDDEN, "broadcast", V4(255, 255, 255, 255, 32)},
    {RANGE_FORBIDDEN, "metadata: Alibaba", V4(100, 100, 100, 200, 32)},
    {RANGE_FORBIDDEN, "metadata: Azure", V4(168, 63, 129, 16, 32)},
    {RANGE_FORBIDDEN, "metadata: Oracle", V4(192, 0, 0, 192, 32)},
    {RANGE_FORBIDDEN, "metadata: Alibaba", V6(0xfd00, 0x100, 0, 0x100, 0x200, 128)},
    {RANGE_FORBIDDEN, "metadata: AWS", V6(0xfd00, 0xec2, 0, 0, 0, 64)},
    {RANGE_FORBIDDEN, "metadata: Google", V6(0xfd20, 0xce, 0, 0, 0x254, 128)},
    {RANGE_FORBIDDEN, "metadata: Oracle", V6(0xfd00, 0xc1, 0, 0xa9fe, 0xa9fe, 128)},
    {RANGE_FORBIDDEN, "metadata: Linode", V6(0xfd00, 0xa9fe, 0xa9fe, 0, 1, 128)},
    {RANGE_FORBIDDEN, "metadata: Scaleway", V6(0xfd00, 0x42, 0, 0, 0x42, 128)},

    {RANGE_LOCAL, "loopback", V4(127, 0, 0, 0, 8)},
    {RANGE_LOCAL, "loopback", V6(0, 0, 0, 0, 1, 128)},
    {RANGE_LOCAL, "private", V4(10, 0, 0, 0, 8)},
    {RANGE_LOCAL, "private, and Docker", V4(172, 16, 0, 0, 12)},
    {RANGE_LOCAL, "private", V4(192, 168, 0, 0, 16)},
    {RANGE_LOCAL, "carrier-grade NAT", V4(100, 64, 0, 0, 10)},
    {RANGE_LOCAL, "unique-local", V6(0xfc00, 0, 0, 0, 0, 7)},

    {RANGE_RESERVED, "protocol assignments", V4(192, 0, 0, 0, 24)},
    {RANGE_RESERVED, "benchmarking", V4(198, 18, 0, 0, 15)},
    {RANGE_RESERVED, "class E", V4(240, 0, 0, 0, 4)},
    {RANGE_RESERVED, "site-local", V6(0xfec0, 0, 0, 0, 0, 10)},
    /* Each of these can stand for any IPv4 address, a private one too. */
    {RANGE_RESERVED, "IPv4-compatible and IPv4-translated", V6(0, 0, 0, 0, 0, 64)},
    {RANGE_RESERVED, "a site's own NAT64", V6(0x64, 0xff9b, 1, 0, 0, 48)},
    {RANGE_RESERVED, "Teredo", V6(0x2001, 0, 0, 0, 0, 32)},
    {RANGE_RESERVED, "6to4", V6(0x2002, 0, 0, 0, 0, 16)},
};

const size_t reach_range_count = COUNT(reach_ranges);
