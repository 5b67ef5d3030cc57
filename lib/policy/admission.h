/* Who may start a plugin, and under which profiles. */
#pragma once

#include "lib/policy/ini_parse.h"

/* Whether the manifest's `profiles` names this one. */
bool admission_check_profile(struct arena *arena, const struct ini *manifest, const char *profile,
                             struct problem *problem);

/* Whether this process's real user is root, or is in the callers' group. */
bool admission_check_group(struct problem *problem);

/* Whether this process's real user is root, or passes the manifest's `callers`. */
bool admission_check_caller(struct arena *arena, const struct ini *manifest,
                            struct problem *problem);
