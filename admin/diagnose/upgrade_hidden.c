/* The upgrade's check of commands that lie in the hidden folders of /usr. */
#include "admin/diagnose/upgrade.h"

#include "lib/plan/hidden.h"
#include "lib/policy/path.h"

void upgrade_check_hidden(struct findings *findings, const struct manifest *manifest)
{
    const char *needed = hidden_command_needs(findings->arena, manifest);

    if (needed != NULL)
        upgrade_report(findings, manifest->ini.path,
                       "its command uses a folder of /usr that jails no longer see",
                       "switchboard plugin set %s --read=%s", manifest->name,
                       path_quote(findings->arena, needed));
}
