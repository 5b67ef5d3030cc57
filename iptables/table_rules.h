/* Formats the users' rules as the contents of an nftables table: the second wall. It decides every
 * packet as the rules of rules.h do, since both are made from the clauses of lib/policy/reach.h. */
#pragma once

#include "iptables/users.h"
#include "lib/base/buffer.h"

/* Begins the line before the rule on UDP, and is followed by the ID of the jails' cgroup. */
#define TABLE_RULES_CGROUP_REMARK "# no serving of UDP from cgroup "

/* With no users it writes nothing. The lines belong between "table inet NAME {" and "}". Unless
 * cgroup_id is 0, they also drop incoming UDP to jails in that cgroup, except for replies. */
void table_rules_write(struct buffer *output, const struct firewall_users *users,
                       uint64_t cgroup_id);
