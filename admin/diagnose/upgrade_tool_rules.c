/* The upgrade's checks of [tools] and [arguments]. */
#include "admin/diagnose/upgrade.h"

#include "lib/os/file.h"

void upgrade_check_pins(struct findings *findings, const struct manifest *manifest)
{
    if (ini_find(&manifest->ini, "tools", "pin") == NULL && !manifest->tools.read_only &&
        file_exists(tool_rules_pins_path(findings->arena, manifest->name)))
        upgrade_report(
            findings, manifest->ini.path,
            "its pins now bind, so a new or changed tool is withheld (pin=no undoes that)",
            "switchboard plugin set %s --tools=pin=yes", manifest->name);
}
