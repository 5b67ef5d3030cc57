/* Writes a jail's limits into its cgroup, through the files that the launcher opened. */
#pragma once

#include "launcher/builder/launch.h"

/* Returns the names of the limits that are set but that no cgroup enforces, such as "cpu, tasks",
 * or "". With `cgroup = required`, any such limit is a refusal. */
const char *cgroup_limits_apply(struct launch *launch);
