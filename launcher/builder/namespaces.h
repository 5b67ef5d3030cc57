/* A user namespace, in which the profile's user may mount things. */
#pragma once

#include "policy/account.h"

/* Maps the account's IDs to themselves in the user namespace that this process has just entered. */
bool namespaces_map_ids(const struct account *account, struct problem *problem);

/* Enters new user and mount namespaces, and mounts the launcher's fresh /proc there. From then on,
 * root's files show as nobody's, so every check of ownership comes before this. */
void namespaces_enter(const struct account *account, int proc);
