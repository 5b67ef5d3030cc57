/* What a jail that runs under an old policy has, and a new one would not give it. Each function
 * returns the first such thing, as in "the grant /srv/docs", or NULL. In doubt, there is one.
 * Limits and a plugin's code are no rights. */
#pragma once

#include "admin/store/selection.h"
#include "lib/policy/manifest.h"
#include "lib/policy/profile.h"

const char *losses_in_manifest(struct arena *arena, const struct jail_names *jail,
                               const struct manifest *old, const struct manifest *new);

const char *losses_in_profile(struct arena *arena, const struct profile *old,
                              const struct profile *new);
