/* The Unix users that get firewall rules: one for each profile, and any whose profile was deleted
 * while its jails still run. */
#pragma once

#include "lib/policy/profile.h"
#include "lib/policy/reach.h"

#include <sys/types.h>

struct firewall_user {
    uid_t uid;
    const struct profile *profile; /* NULL: it has lost its profile, but still runs jails */
    struct firewall_user *next;
};

struct firewall_users {
    struct firewall_user *first;
    const char *resolver_text;            /* the host's resolv.conf */
    struct resolvers resolvers;           /* those that it names */
    struct resolvers reachable_resolvers; /* the same; and during a change, the former ones */
    struct ranges neighbours;             /* see lib/policy/neighbours.h */
};

/* Reads every installed profile, and refuses two with one user. With `create_users`, missing users
 * are made once all the files have been found valid. */
bool users_load(struct arena *arena, bool create_users, struct firewall_users *users,
                struct problem *problem);

const struct firewall_user *users_find(const struct firewall_users *users, uid_t uid);

/* Adds the user with no profile, if it is not yet among them and has a process in a jail. */
void users_keep_if_jailed(struct arena *arena, struct firewall_users *users, uid_t uid);
