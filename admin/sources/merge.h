/* Carries a manifest and its secrets from one release to the next. A setting that still says what
 * the old release asked for follows the new one; whatever the administrator wrote stays. */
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

/* Begins with a new manifest: the draft, whose command is only the arguments, run from the release.
 * `folder` is that version's, or NULL for a command of this host. */
bool merge_draft(struct merge *merge, struct manifest_draft draft, const struct release *release,
                 const char *folder);

/* The working folder, the variables and the runtime's grant. For a new plugin, `old` is empty. */
bool merge_settings(struct merge *merge, const struct release *old, const struct release *new);

bool merge_command(struct merge *merge, const struct release *old, const struct release *new);
