/* The user that a profile runs as. */
#pragma once

#include "lib/base/identity.h"
#include "lib/policy/ini_parse.h"

/* Looks up the profile's `user`, and refuses root, root's group and nobody. */
bool account_of_profile(const struct ini *profile, struct account *account,
                        struct problem *problem);
