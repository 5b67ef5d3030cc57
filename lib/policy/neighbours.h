/* The public addresses on this host's own links, as on most IPv6 LANs. `external` must not reach
 * them, and no fixed table can list them, so they are read from the kernel. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"
#include "lib/policy/link_network.h"

/* Gives sorted ranges, of which none contains another. Each IPv4 range is also there under the
 * NAT64 prefix. On failure it gives all addresses, so that a caller who goes on fails closed. */
bool neighbours_read(struct arena *arena, struct ranges *neighbours, struct problem *problem);

/* One range on each line. */
const char *neighbours_format(struct arena *arena, const struct ranges *neighbours);

/* Whether NEIGHBOURS_FILE exists and lists other ranges than these. */
bool neighbours_differ_from_applied(const struct ranges *neighbours);

/* --- For neighbour_watch.c */

enum {
    NEIGHBOURS_BUFFER_SIZE = 8192 /* the kernel fills a dump's datagrams to the reader's size */
};

struct nlmsghdr;

/* As neighbours_read. struct neighbour_watch explains has_unusual_routes. */
bool neighbours_survey(struct arena *arena, struct ranges *neighbours, bool *has_unusual_routes,
                       struct problem *problem);

/* Whether an announcement of the kernel's can change the result of the last search. */
bool neighbours_may_change(const struct nlmsghdr *message, bool has_unusual_routes);

/* Gives all addresses, puts errno into the problem, and returns false. */
bool neighbours_fail_closed(struct ranges *neighbours, struct problem *problem);
