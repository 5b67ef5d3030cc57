/* Walks a path one component at a time, so that no one but root can have redirected it. */
#pragma once

#include "lib/base/problem.h"

#include <limits.h>
#include <sys/stat.h>

enum trust {
    TRUST_ROOT_ONLY,  /* the file and every folder above it are root's, and only root may write */
    TRUST_ROOT_LINKS, /* any owner, but each symlink is root's and lies in a folder of root's */
    TRUST_ANYONE,     /* for a trial, where the user picks the files and gains no privilege */
};

struct trusted_path {
    char path[PATH_MAX]; /* free of symlinks; after a failure, as far as the walk came */
    struct stat status;
};

/* On failure, problem->error_number is ENOENT if and only if the file does not exist. */
bool trust_resolve(const char *path, enum trust trust, struct trusted_path *found,
                   struct problem *problem);

/* Opens a regular file that passes TRUST_ROOT_ONLY, to read and close-on-exec, or returns -1. */
int trust_open(const char *path, struct problem *problem);
