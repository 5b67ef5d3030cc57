/* The accounts that the product keeps for itself. A plugin under one of them could trace the
 * gateway or a download, and so read users' tokens or a registry's credentials. */
#pragma once

#include "lib/policy/account.h"

#define GATEWAY_USER "mcp-gateway"
#define INSTALLER_USER "mcp-installer"

/* Whether this is the name of such a user, or of one of the product's groups. */
bool own_accounts_include(const char *name);

/* Refuses a profile's account that has the UID or GID of one, under whatever name. */
bool own_accounts_check(const struct ini *profile, const struct account *account,
                        struct problem *problem);
