/* Giving root up. */
#pragma once

#include "policy/account.h"

/* Takes the account's IDs, but for the real UID, and keeps no other group and no capability.
 * Succeeds only after proving all that, and that root cannot be regained. */
bool privilege_drop(uid_t real_uid, const struct account *account, struct problem *problem);

/* Keeps only the real IDs and descriptors 0 to 2, for a process that has nothing left to do but
 * write to the caller. A write by root can do more than the caller's, such as keep a setuid bit. */
bool privilege_return_to_caller(void);
