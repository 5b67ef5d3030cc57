/* Asks the live rules whether they confine this process as its profile says. */
#pragma once

#include "iptables/datagram.h"
#include "lib/policy/profile.h"
#include "lib/policy/reach.h"

#include <sys/types.h>

/* A share in the second wall, which stands for as long as anyone has one. */
struct wall_hold {
    int table;  /* -1: this host has no second wall */
    int keeper; /* hangs up when the wall's keeper ends; -1 from then until the renewal */
};

#define WALL_HOLD_NONE ((struct wall_hold){-1, -1})

enum {
    WALL_HOLD_RENEWAL_MS = 200
};

/* Waits a few seconds for a keeper that is being restarted. */
bool wall_hold_acquire(struct wall_hold *hold, struct problem *problem);

/* Once the keeper has ended, call this every WALL_HOLD_RENEWAL_MS until there is one again. The old
 * wall, whose rules no one can change any more, is let go only when the new one is held. */
void wall_hold_renew(struct wall_hold *hold);
void wall_hold_release(struct wall_hold *hold);

/* Whether the rules that the keeper last loaded were made from that policy. */
bool wall_has_policy(const struct datagram *policy);

/* Call it wholly as the profile's user, whose UID is `uid`, in the host's network namespace. It
 * sends a few loopback datagrams and needs no privilege. On success *warning is NULL, or a static
 * line for stderr. A profile with no network needs no rules, and fails only if they are stale.
 * Keep the hold for as long as the jail runs. */
bool firewall_confirm(const struct profile *profile, uid_t uid, struct wall_hold *hold,
                      const char **warning, struct problem *problem);

/* False if the kernel has no IPv6, or no interface has an IPv6 address. */
bool firewall_ipv6_is_in_use(void);

/* Reads /etc/resolv.conf. As for the C library, none at all means 127.0.0.1. */
void resolvers_read(struct resolvers *resolvers);

/* Adds those that the text of such a file names, as far as there is room. */
void resolvers_add(struct resolvers *resolvers, const char *text);
