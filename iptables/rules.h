/* Words a roster as input for iptables-restore. */
#pragma once

#include "iptables/roster.h"

#include <stdio.h>

/* OUTPUT jumps to this chain, and it to MAIN_CHAIN-UID. All our chains' names start with it. */
#define MAIN_CHAIN "MCP-SWITCHBOARD"
#define MAIN_JUMP "OUTPUT -j " MAIN_CHAIN

/* Declares and fills our chains for one family, and puts the jump first in OUTPUT. An empty roster
 * gives nothing. The lines belong between "*filter" and "COMMIT". */
void rules_write(FILE *output, const struct roster *roster, int family);
