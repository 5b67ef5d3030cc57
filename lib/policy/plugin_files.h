/* Which of the host's files are a plugin's code. */
#pragma once

#include "lib/policy/manifest.h"

/* A path that does not apply is NULL. */
struct plugin_files {
    const char *library;   /* becomes JAIL_LIBRARY */
    const char *directory; /* becomes /app */
    const char *rootfs;    /* becomes / */
    struct list looked_at; /* the paths whose presence or absence decided that */
};

/* What the manifest leaves unsaid is NAME.so in the plugin store, or else its folder NAME. A
 * command that is not installed takes no folder from the store. */
void plugin_files_find(struct arena *arena, const struct manifest *manifest, bool is_installed,
                       struct plugin_files *files);

/* The paths in the jail that a command runs: its program, and the arguments that lie in /app. */
struct list plugin_files_in_command(struct arena *arena, const struct list *command,
                                    const char *workdir);

/* Where such a path lies on the host. */
const char *plugin_files_on_host(struct arena *arena, const struct plugin_files *files,
                                 const char *inside);
