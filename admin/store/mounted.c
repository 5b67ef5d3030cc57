#include "admin/store/mounted.h"

#include "lib/base/strings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* deploy/image/entrypoint keeps its copies here, and links to them. */
#define COPIES_DIR "/run/switchboard-config/"

bool mounted_refuse(const char *path, struct problem *problem)
{
    char real[PATH_MAX];

    if (realpath(path, real) == NULL || !string_starts_with(real, COPIES_DIR))
        return true;
    return problem_set(problem,
                       "%s comes from /config/%s, so nothing has changed; edit or delete it there, "
                       "and restart the container",
                       path, real + strlen(COPIES_DIR));
}
