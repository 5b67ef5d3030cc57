/* What a plugin's users would share without the manifest saying so: a write grant, or a stored
 * secret in place of their own token. A launch with an instance is refused for either. */
#pragma once

#include "lib/policy/manifest.h"

/* A write grant that has neither .per_instance nor .shared. */
bool sharing_is_undecided(const struct grant *grant);

/* Refuses the first such grant. A trial's cure names its own flags, and not `plugin set`. */
bool sharing_check_grants(struct arena *arena, const struct manifest *manifest, bool is_trial,
                          struct problem *problem);

/* The pass_env variables that would keep a stored secret's value if the caller gave none, though
 * fallback_env does not name them. */
struct list sharing_undecided_variables(struct arena *arena, const struct manifest *manifest,
                                        const struct list *secrets);

/* Sets the problem for a launch that lacks one of those, and returns false. */
bool sharing_refuse_variable(const struct manifest *manifest, const char *name,
                             struct problem *problem);

/* Whether each user gets a folder of their own to write to, below a granted one. */
bool sharing_has_per_instance_folder(const struct manifest *manifest);
