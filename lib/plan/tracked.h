/* Some names that hold credentials in a home, such as .npmrc, hold a project's settings in a Git
 * repository. If they were hidden there, git would see them as changed or deleted. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>

/* Whether `path` is such a name and is tracked by the repository at `folder`, which is no home.
 * `host` is the folder's path. When in doubt the answer is no. */
bool tracked_is_project_file(struct arena *arena, int folder, const char *host, const char *path);
