/* What is written to a container's own file system goes when the container is replaced. The image's
 * entry point names that file system in the environment, and this checks that no plugin saves
 * users' data there. */
#include "admin/diagnose/examine.h"

#include "lib/policy/catalog.h"
#include "lib/policy/manifest.h"
#include "lib/policy/paths.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define VARIABLE "SWITCHBOARD_TEMPORARY_MOUNT"

/* Gives 0, which is no mount's ID, for a path that cannot be examined. */
static uint64_t mount_of(const char *path)
{
    struct statx status;

    return statx(AT_FDCWD, path, 0, STATX_MNT_ID, &status) == 0 ? status.stx_mnt_id : 0;
}

static void examine_path(struct findings *findings, const char *plugin, const char *path,
                         uint64_t temporary)
{
    if (mount_of(path) == temporary)
        findings_add(findings, LEVEL_ERROR,
                     "what %s saves in %s would be lost when this container is replaced; mount a "
                     "volume there",
                     plugin, path);
}

/* review_policy reports the manifests that cannot be read. */
void temporary_mount_examine(struct findings *findings)
{
    const char *given = getenv(VARIABLE);
    struct problem ignored;
    struct manifest manifest;
    struct list plugins = {0};

    if (given == NULL)
        return;

    uint64_t temporary = mount_of(given);

    findings->topic = "disk";
    if (temporary == 0) {
        findings_add(findings, LEVEL_ERROR, "cannot examine '%s': %m; correct " VARIABLE, given);
        return;
    }
    catalog_names(findings->arena, MANIFESTS_DIR, ".ini", &plugins, &ignored);
    for (size_t i = 0; i < plugins.count; i++) {
        if (!manifest_load(findings->arena, plugins.items[i], &manifest, &ignored))
            continue;
        if (manifest.state)
            examine_path(findings, manifest.name, VARIABLE_DIR, temporary);
        for (size_t j = 0; j < manifest.grant_count; j++)
            if (manifest.grants[j].kind == GRANT_WRITE)
                examine_path(findings, manifest.name, manifest.grants[j].host, temporary);
    }
}
