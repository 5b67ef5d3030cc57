/* The steps that --verbose shows. No variable's value is ever among them. */
#pragma once

#include "launcher/builder/launch.h"

/* `unenforced` is what cgroup_limits_apply returned. */
void verbose_describe(struct launch *launch, const char *unenforced);
