/* Giving root up. */
#pragma once

#include "policy/account.h"

/* Takes the account's IDs, but for the real UID, and keeps no other group and no capability.
 * Succeeds only after proving all that, and that root cannot be regained. */
bool privilege_drop(uid_t real_uid, const struct account *account, struct problem *problem);
