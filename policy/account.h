/* The user that a profile runs as. */
#pragma once

#include "policy/ini.h"

#include <sys/types.h>

struct account {
    char name[64];
    uid_t uid;
    gid_t gid;
};

/* Looks up the profile's `user`, and refuses root, root's group and nobody. */
bool account_of_profile(const struct ini *profile, struct account *account,
                        struct problem *problem);
