/* Updates a manifest and its secrets for a new release. A setting that still has the old release's
 * value gets the new one. Whatever the administrator changed is kept. */
#pragma once

#include "admin/sources/release.h"
#include "lib/policy/manifest.h"

struct merge {
    struct arena *arena;
    struct problem *problem;
    const char *name;
    const char *text;            /* the manifest */
    struct manifest manifest;    /* what it says; merge_begin fills this in */
    struct list secrets;         /* the plugin's, before the merge */
    struct list changed_secrets; /* "NAME=value" */
    struct list removed_secrets; /* "NAME=value" too */
};

bool merge_begin(struct merge *merge);

/* Changes, adds or with NULL removes one key, and leaves every other line as it is. */
bool merge_set(struct merge *merge, const char *section, const char *key, const char *value);

/* Starts a new manifest from the draft. The draft's command holds only the arguments, which follow
 * the release's program. `folder` holds the release's files, or is NULL for a program of this
 * host. */
bool merge_draft(struct merge *merge, struct manifest_draft draft, const struct release *release,
                 const char *folder);

/* The working folder, the variables and the runtime's grant. For a new plugin, `old` is empty. */
bool merge_settings(struct merge *merge, const struct release *old, const struct release *new);

bool merge_command(struct merge *merge, const struct release *old, const struct release *new);
