/* The users that get rules. */
#pragma once

#include "iptables/resolvers.h"
#include "policy/profile.h"

#include <sys/types.h>

struct member {
    uid_t uid;
    const struct profile *profile; /* NULL: it has lost its profile, but still runs jails */
    struct member *next;
};

struct roster {
    struct member *first;
    struct resolvers resolvers;
};

/* Reads every installed profile, and refuses two with one user. With `create_users`, missing users
 * are made once all the files have been found valid. */
bool roster_load(struct arena *arena, bool create_users, struct roster *roster,
                 struct problem *problem);

const struct member *roster_find(const struct roster *roster, uid_t uid);

/* Adds the user with no profile, if it is not yet a member and has a process in a jail. */
void roster_keep_if_jailed(struct arena *arena, struct roster *roster, uid_t uid);
