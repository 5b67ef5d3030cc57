/* The upgrade's checks of who gets which state. */
#include "admin/diagnose/upgrade.h"

void upgrade_check_exclusive(struct findings *findings, const struct manifest *manifest)
{
    if (manifest->state && ini_find(&manifest->ini, "plugin", "exclusive") == NULL)
        upgrade_report(
            findings, manifest->ini.path,
            "a second jail on one state folder is now refused (--no-exclusive allows it)",
            "switchboard plugin set %s --exclusive", manifest->name);
}
