/* The public addresses on this host's own links, as on most IPv6 LANs. `external` must not reach
 * them, and no fixed table can list them, so they are read from the kernel. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"
#include "lib/policy/range.h"

/* The runtime file in which `firewall apply` notes the neighbours that the first wall rejects. */
#define NEIGHBOURS_FILE "neighbours"

/* Gives sorted ranges, of which none contains another. Each IPv4 range is also there under the
 * NAT64 prefix. On failure it gives all addresses, so that a caller who goes on fails closed. */
bool neighbours_read(struct arena *arena, struct ranges *neighbours, struct problem *problem);

/* One range on each line. */
const char *neighbours_format(struct arena *arena, const struct ranges *neighbours);

/* Whether NEIGHBOURS_FILE exists and lists other ranges than these. */
bool neighbours_differ_from_applied(const struct ranges *neighbours);

/* Keeps a list current, and reads it again only when the kernel announces a change. */
struct neighbour_watch {
    int announcements; /* a netlink socket that can be polled, or -1 */
    bool is_current;   /* clear it to have the list read again */
    struct ranges neighbours;
    /* Some route may take a packet to the internet over Ethernet without a gateway of the packet's
     * family, as `default dev eth0` does. Otherwise only packets for neighbours go that way. */
    bool has_unusual_routes;
    struct arena arena;
};

#define NEIGHBOUR_WATCH_START \
    {                         \
        .announcements = -1   \
    }

/* Never waits for a change. After a failure the list holds all addresses, until a later call
 * succeeds. */
bool neighbour_watch_update(struct neighbour_watch *watch, struct problem *problem);
