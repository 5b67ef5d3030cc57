/* What a trial runs, and the files that it needs for that. */
#pragma once

#include "admin/author/trial.h"
#include "lib/policy/account.h"
#include "lib/policy/profile.h"

#define TRIAL_NAME "trial"

struct trial_setup {
    struct list command; /* `trial` or `admin-launch`, with its arguments */
    struct list environment;
    struct account user; /* the plugin's */
    struct profile profile;
    struct manifest manifest;
    const char *copies; /* a folder with root's library or folder, to be removed; or NULL */
};

/* Leaves open the descriptors that the command names. Says on stderr how the jail will differ from
 * an installed plugin's. `copies` may be set after a failure too. */
bool trial_setup_make(struct arena *arena, const struct trial *trial, struct trial_setup *setup,
                      struct problem *problem);

/* Its part in trial_policy.c. `code` is where the user finds the trial's path. Gives the texts of
 * the two files, and fills in the setup's manifest. */
struct trial_policy {
    const char *profile;
    const char *manifest;
};

bool trial_policy_write(struct arena *arena, const struct trial *trial, const char *code,
                        struct trial_setup *setup, struct trial_policy *policy,
                        struct problem *problem);

/* The source that the flags or the recipe name. Refuses what would be refused after the download.
 */
bool trial_policy_find_source(struct arena *arena, const struct trial *trial,
                              struct source_request *source, struct problem *problem);

bool trial_path_is_folder(const char *path);

/* Whether the dynamic linker reads the variable. Such a variable must be set only inside the
 * jail. */
bool trial_variable_steers_linker(const char *variable);
