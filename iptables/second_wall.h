/* Loads and checks the second wall, for `switchboard`. The wall is an nftables table that only the
 * keeper process can change, so these functions send it requests. See keeper/main.c. */
#pragma once

#include "iptables/users.h"

/* Adds the users that have a chain in the table and still run jails. */
void second_wall_keep_jailed(struct arena *arena, struct firewall_users *users);

/* Replaces the table's rules in one transaction, and starts the keeper if need be. With no users
 * the keeper ends. A host that has no second wall and cannot get one is no failure. */
bool second_wall_load(struct arena *arena, const struct firewall_users *users,
                      struct problem *problem);

/* A sentence on why this host has no second wall and what follows, or NULL if it has one. */
const char *second_wall_absence(struct arena *arena);

/* Adds sentences on what UDP leaves open here for a plugin on the host's network, with the cure. */
void second_wall_add_udp_caveats(struct arena *arena, bool has_cgroup, struct list *caveats);

/* Succeeds if the keeper runs, and has loaded exactly the users' rules. */
bool second_wall_compare(struct arena *arena, const struct firewall_users *users,
                         struct problem *problem);
