/* Asks the live rules whether they confine this process as its profile says. */
#pragma once

#include "iptables/datagram.h"
#include "lib/policy/profile.h"
#include "lib/policy/reach.h"

#include <sys/types.h>

/* A copy of the netlink socket that owns the second wall's table. The kernel keeps the table while
 * any process has a copy, so a jail stays confined even if the keeper dies. */
struct wall_hold {
    int table;  /* -1: this host has no second wall */
    int keeper; /* a pipe that closes when the keeper exits; then -1 until the renewal */
};

#define WALL_HOLD_NONE ((struct wall_hold){-1, -1})

enum {
    WALL_HOLD_RENEWAL_MS = 200
};

/* Gets a hold from the keeper. It waits a few seconds if the keeper is being restarted. */
bool wall_hold_acquire(struct wall_hold *hold, struct problem *problem);

/* After the keeper has exited, call this every WALL_HOLD_RENEWAL_MS until hold->keeper is open
 * again. It releases the old table only once it holds the new keeper's, so there is no gap. */
void wall_hold_renew(struct wall_hold *hold);
void wall_hold_release(struct wall_hold *hold);

/* Whether the rules that the keeper last loaded were made from that policy. */
bool wall_has_policy(const struct datagram *policy);

/* Call it with all user IDs set to the profile's `uid`, in the host's network namespace. It sends a
 * few loopback datagrams and needs no privilege. On success *warning is NULL, or a static line for
 * stderr. A profile with no network needs no rules, and fails only if they are stale. Keep the hold
 * for as long as the jail runs. */
bool firewall_confirm(const struct profile *profile, uid_t uid, struct wall_hold *hold,
                      const char **warning, struct problem *problem);

/* False if the kernel has no IPv6, or no interface has an IPv6 address. */
bool firewall_ipv6_is_in_use(void);

/* Reads /etc/resolv.conf. As for the C library, none at all means 127.0.0.1. */
void resolvers_read(struct resolvers *resolvers);

/* Adds those that the text of such a file names, as far as there is room. */
void resolvers_add(struct resolvers *resolvers, const char *text);
