/* One version of a published server: where it came from, and how it wants to be started. It is
 * recorded as source.json beside its files, where the jail does not see it. */
#pragma once

#include "admin/sources/job.h"
#include "admin/sources/request.h"

struct release {
    struct source_request source; /* its name, profiles and arguments are not recorded */
    const char *package;
    const char *version; /* exact; for an image, its digest */
    struct list program; /* the first words of the command */
    struct list default_arguments;
    const char *workdir;        /* or NULL */
    struct list variables;      /* "NAME=value" */
    const char *runtime_folder; /* needs a grant; or NULL */
    /* In an update that names no version or source: the installed version. It is not recorded. */
    const char *replaces;
};

/* "npm", "python" or "image". */
const char *release_kind_name(enum source_kind kind);

/* The manifest's key for the files, "directory" or "rootfs", and their folder's name. */
const char *release_folder_key(enum source_kind kind);
const char *release_folder_name(enum source_kind kind);

/* Refuses what release_build would, as far as that shows without a download. Needs no root. */
bool release_preflight(struct arena *arena, const struct source_request *source,
                       struct problem *problem);

/* Builds release->source in the draft's version/, fills in the rest, and records it. */
bool release_build(struct job *job, struct release *release);

/* Reads the record in a version's folder. */
bool release_load(struct arena *arena, const char *folder, struct release *release,
                  struct problem *problem);
