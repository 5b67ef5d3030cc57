/* What `plugin add` was given, and its half for files of this host. */
#pragma once

#include "admin/sources/request.h"

struct add_arguments {
    const char *name;
    const char *path; /* of a library or a folder, or NULL */
    bool is_folder;
    bool pin;
    bool replace;
    struct manifest_draft draft;
    const char *references[SOURCE_IMAGE + 1];
    struct source_request source;
};

/* Installs a library or a folder, or only a manifest, and says what it did. */
bool plugin_add_local(struct arena *arena, struct add_arguments *given, struct problem *problem);
