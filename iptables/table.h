/* The live filter table of one family, through iptables-save and iptables-restore. */
#pragma once

#include "iptables/roster.h"

struct table {
    int family;
    struct list chains;     /* the names of ours */
    struct list rules;      /* those in our chains, as iptables-save words them */
    size_t jumps;           /* from OUTPUT to our main chain */
    const char *first_rule; /* of OUTPUT, whoever owns it; NULL if there is none */
};

bool table_read(struct arena *arena, int family, struct table *table, struct problem *problem);

/* Adds to the roster the users that have a chain in the table and still run jails. */
void table_keep_jailed(struct arena *arena, const struct table *table, struct roster *roster);

/* Replaces all that is ours in the table with the roster's rules, in one transaction. */
bool table_replace(struct arena *arena, const struct table *table, const struct roster *roster,
                   struct problem *problem);
