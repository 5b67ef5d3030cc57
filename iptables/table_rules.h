/* Words the users' rules as the contents of an nftables table: the second wall. It decides every
 * packet as the rules of rules.h do, since both are made from the clauses of policy/reach.h. */
#pragma once

#include "base/buffer.h"
#include "iptables/users.h"

/* With no users it gives nothing. The lines belong between "table inet NAME {" and "}". */
void table_rules_write(struct buffer *output, const struct firewall_users *users);
