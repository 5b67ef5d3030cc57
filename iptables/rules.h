/* Formats the users' rules as input for iptables-restore: the first wall. */
#pragma once

#include "iptables/users.h"
#include "lib/base/buffer.h"

/* OUTPUT jumps to this chain, and it to MAIN_CHAIN-UID. All our chains' names start with it. */
#define MAIN_CHAIN "MCP-SWITCHBOARD"
#define MAIN_JUMP "OUTPUT -j " MAIN_CHAIN

/* Declares and fills our chains for one family, and puts the jump first in OUTPUT. With no users it
 * gives nothing. The lines belong between "*filter" and "COMMIT". */
void rules_write(struct buffer *output, const struct firewall_users *users, int family);
