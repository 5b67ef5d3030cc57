#include "admin/cli/selection.h"

#include "admin/cli/output.h"
#include "policy/paths.h"

#include <pwd.h>
#include <string.h>

bool selection_parse(struct arena *arena, int argc, char **argv, const char *flag, bool *given,
                     struct selection *selection)
{
    const struct flag flags[] = {
        {"profile", .value = &selection->profile},
        {"instance", .value = &selection->instance},
        {"caller", .value = &selection->caller},
        {flag, .given = given},
        {0},
    };
    struct list operands;

    *selection = (struct selection){0};
    if (!options_parse(arena, argc, argv, &(struct options){.flags = flags, .most = 1}, &operands))
        return false;
    selection->plugin = operands.count > 0 ? operands.items[0] : NULL;
    return true;
}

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

bool selection_matches(const struct selection *selection, const struct identity *identity)
{
    return allows(selection->plugin, identity->plugin) &&
           allows(selection->profile, identity->profile) &&
           allows(selection->instance, identity->instance) &&
           allows_caller(selection->caller, identity->caller);
}

json_t *selection_describe(const struct identity *identity)
{
    const struct passwd *user = getpwuid(identity->caller);
    bool is_default = strcmp(identity->instance, DEFAULT_INSTANCE) == 0;

    return json_pack("{so so so so sI}", "plugin", output_string(identity->plugin), "profile",
                     output_string(identity->profile), "instance",
                     output_string(is_default ? NULL : identity->instance), "caller",
                     user != NULL ? output_string(user->pw_name)
                                  : json_sprintf("%u", identity->caller),
                     "caller_uid", (json_int_t)identity->caller);
}
