/* The part of lib/policy/own_accounts.h that looks users up, which a static program cannot do. */
#include "lib/policy/own_accounts.h"

#include <grp.h>
#include <pwd.h>

bool own_accounts_check(const struct ini *profile, const struct account *account,
                        struct problem *problem)
{
    const struct passwd *user = getpwuid(account->uid);
    const struct group *group = getgrgid(account->gid);

    if ((user == NULL || !own_accounts_include(user->pw_name)) &&
        (group == NULL || !own_accounts_include(group->gr_name)))
        return true;
    return ini_refuse(ini_find(profile, "profile", "user"), problem,
                      "'%s' has the UID or group of one of MCP Switchboard's own accounts; name "
                      "another user",
                      account->name);
}
