/* Giving root up for good. Every program that does so does it here. */
#pragma once

#include "lib/base/problem.h"

#include <sys/types.h>

struct account {
    char name[64];
    uid_t uid;
    gid_t gid;
};

/* Takes the account's IDs and no other group, and proves it. */
bool identity_become(const struct account *account, struct problem *problem);

/* Its two halves, for the launcher, which keeps another real UID and has a step between them. The
 * second proves that these are the only IDs, and that root cannot be regained. */
bool identity_set(uid_t real_uid, const struct account *account, struct problem *problem);
bool identity_prove(uid_t real_uid, const struct account *account, struct problem *problem);
