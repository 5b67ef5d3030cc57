#include "admin/store/selection.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>

bool selection_is_everything(const struct selection *selection)
{
    return selection->plugin == NULL && selection->profile == NULL && selection->instance == NULL &&
           selection->caller == NULL;
}

static bool allows(const char *wanted, const char *name)
{
    return wanted == NULL || strcmp(wanted, name) == 0;
}

static bool allows_caller(const char *wanted, uid_t caller)
{
    const struct passwd *user = wanted == NULL ? NULL : getpwnam(wanted);
    char number[sizeof "4294967295"];

    snprintf(number, sizeof number, "%u", caller);
    return user != NULL ? user->pw_uid == caller : allows(wanted, number);
}

bool selection_matches(const struct selection *selection, const struct jail_names *names)
{
    return allows(selection->plugin, names->plugin) && allows(selection->profile, names->profile) &&
           allows(selection->instance, names->instance) &&
           allows_caller(selection->caller, names->caller);
}
