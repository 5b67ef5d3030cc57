/* The profile and manifest that a trial needs. */
#pragma once

#include "admin/author/trial.h"
#include "base/problem.h"

struct trial_files {
    int profile; /* both are files in memory, closed on exec */
    int manifest;
    struct list passed; /* the variables that the manifest expects in the environment */
    const char *folder; /* holds a copy of root's library; otherwise NULL */
};

/* `user` must be able to read them. Call trial_files_remove after a failure too. */
bool trial_files_make(struct arena *arena, const struct trial *trial, const char *user,
                      struct trial_files *files, struct problem *problem);

void trial_files_remove(const struct trial_files *files);
