#include "admin/diagnose/examine.h"

#include "admin/store/state.h"

void stranded_state_examine(struct findings *findings)
{
    struct problem problem;
    struct list paths;
    uid_t previous = 0;

    if (!state_find(findings->arena, &(struct selection){0}, &paths, &problem))
        findings_add(findings, LEVEL_WARNING, "%s", problem.text);
    for (size_t index = 0; index < paths.count; index++) {
        uid_t caller = state_names(findings->arena, paths.items[index]).caller;

        if (caller == previous)
            continue;
        previous = caller;

        const struct passwd *user = getpwuid(caller);

        if (user == NULL || !installation_may_launch(user))
            findings_add(
                findings, LEVEL_WARNING,
                "there is state of UID %u, which is no caller here, so no launch finds it; "
                "run 'switchboard state move %u USER', or 'switchboard state remove --caller=%u'",
                caller, caller, caller);
    }
}
