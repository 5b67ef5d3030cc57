/* Paths as text. Nothing here looks at the file system. */
#pragma once

#include "lib/policy/ini.h"

/* Makes a typed path absolute and plain: no ".", no "..", no spare slash. Refuses the rest. */
bool path_read(struct arena *arena, const struct ini_entry *entry, const char *typed,
               const char **path, struct problem *problem);

/* Whether a plain path is the folder, or lies below it. */
bool path_is_within(const char *path, const char *folder);

const char *path_join(struct arena *arena, const char *folder, const char *name);

/* The path as one word of a shell command, for a cure that people will paste. */
const char *path_quote(struct arena *arena, const char *path);
