/* Keeps a list of neighbours current, and reads it again only when the kernel announces a change.
 */
#pragma once

#include "lib/policy/neighbours.h"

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
