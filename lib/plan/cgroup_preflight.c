/* The part of lib/plan/cgroup.h that predicts a launch, for `explain` and `doctor`. */
#include "lib/plan/cgroup.h"

#include "lib/policy/paths.h"

#include <string.h>
#include <unistd.h>

bool cgroup_preflight(struct controllers *controllers, struct problem *problem)
{
    char offered[CGROUP_TEXT_SIZE];

    *controllers = (struct controllers){0};
    if (!cgroup_is_offered(&controllers->memory, problem))
        return false;
    if (!controllers->memory)
        return true;
    if (!cgroup_read(CGROUP_ROOT "/cgroup.controllers", offered, problem))
        return false;
    for (char *rest = offered; rest != NULL;) {
        const char *name = strsep(&rest, " \n");

        controllers->cpu |= strcmp(name, "cpu") == 0;
        controllers->pids |= strcmp(name, "pids") == 0;
        controllers->io |= strcmp(name, "io") == 0;
    }
    /* Only a cgroup below the top shows whether swap is accounted. The first launch makes one. */
    controllers->swap = access(CGROUP_DIR "/memory.max", F_OK) != 0 ||
                        access(CGROUP_DIR "/memory.swap.max", F_OK) == 0;
    return true;
}
