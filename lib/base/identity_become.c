/* The part of lib/base/identity.h that the setuid program does not link. */
#include "lib/base/identity.h"

bool identity_become(const struct account *account, struct problem *problem)
{
    return identity_set(account->uid, account, problem) &&
           identity_prove(account->uid, account, problem);
}
