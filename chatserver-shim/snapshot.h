/* What a pool knows of its plugin's policy: whether it may be pooled, and how its files looked. */
#pragma once

#include "chatserver-shim/chatshim.h"
#include "lib/base/buffer.h"

/* Start with {0}, which is never current. */
struct shim_snapshot {
    struct buffer report; /* from pool-check */
    struct buffer stamps; /* one for each of its paths */
};

/* Replaces the snapshot. It fails only if the policy cannot be examined at all. */
bool shim_snapshot_refresh(struct shim_snapshot *snapshot, const char *profile, const char *plugin,
                           struct chatshim_error *error);

bool shim_snapshot_allows_pooling(const struct shim_snapshot *snapshot,
                                  struct chatshim_error *error);

/* Costs a stat for each file. */
bool shim_snapshot_is_current(const struct shim_snapshot *snapshot);

void shim_snapshot_clear(struct shim_snapshot *snapshot);

/* The one profile that the plugin's manifest names, for the caller to free, or NULL. */
char *shim_only_profile(const char *plugin, struct chatshim_error *error);
