/* What npm and Python packages have in common. */
#pragma once

#include "admin/sources/release.h"

/* Refuses a local source that does not exist. A path that this user may not search passes. */
bool package_check_present(const char *path, struct problem *problem);

/* Lists the release's package and then its extras, as a step must name them. Local files are
 * copied into the job, and recorded by their absolute paths. */
bool package_locate(struct job *job, struct release *release, struct list *packages);

/* Chooses among the package's programs, which lie in that folder below /app, and fills in how the
 * release is started. */
bool package_choose_program(struct job *job, struct release *release, const char *folder,
                            const struct list *programs);
