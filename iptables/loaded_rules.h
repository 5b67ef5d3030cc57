/* The live filter table of one family, through iptables-save and iptables-restore. */
#pragma once

#include "iptables/users.h"

struct loaded_rules {
    int family;
    struct list chains;     /* the names of our chains */
    struct list rules;      /* the rules in them, as iptables-save prints them */
    size_t jumps;           /* from OUTPUT to our main chain */
    const char *first_rule; /* of OUTPUT, whoever owns it; NULL if there is none */
};

bool loaded_rules_read(struct arena *arena, int family, struct loaded_rules *table,
                       struct problem *problem);

/* Adds the users that have a chain in the table and still run jails. */
void loaded_rules_keep_jailed(struct arena *arena, const struct loaded_rules *table,
                              struct firewall_users *users);

/* Replaces all that is ours in the table with the users' rules, in one transaction. */
bool loaded_rules_replace(struct arena *arena, const struct loaded_rules *table,
                          const struct firewall_users *users, struct problem *problem);
