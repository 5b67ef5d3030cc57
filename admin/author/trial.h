/* Runs a plugin in the real jail, as a child of this process. A plugin that is not installed runs
 * with this user's rights. Root can also run an installed plugin as it is. */
#pragma once

#include "admin/sources/request.h"

struct trial {
    const char *path;             /* of a library or a folder; or NULL */
    const char *plugin;           /* an installed one instead; or NULL */
    const char *recipe;           /* --recipe, or NULL */
    struct source_request source; /* as typed; a recipe may name one instead */
    const char *fetched;          /* the folder that trial_fetch has made; or NULL */
    const char *instance;
    const char *state_folder;
    struct manifest_draft draft; /* as typed; its `env` may hold a name without a value */
    struct list variables;       /* "NAME=value", for all that the flags name */
    bool uses_network;
    bool traces;
    bool skips_backtrace;
    bool is_verbose;
};

/* Builds the published server that the flags or the recipe name, if any, and sets `fetched`. */
bool trial_fetch(struct arena *arena, struct trial *trial, struct problem *problem);

/* Forks, and returns only in the child. The parent passes signals on, removes the folder however
 * the child ends, and exits with the child's code. */
void trial_remove_afterwards(const char *folder);

/* Gives the plugin descriptors 0 to 2 and waits for it. Returns the exit code that the launcher
 * would. */
int trial_run(struct arena *arena, const struct trial *trial);
