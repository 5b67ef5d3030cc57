/* A plugin's secrets file, as a list of "NAME=value". */
#pragma once

#include "lib/base/list.h"
#include "lib/base/problem.h"

/* No file gives an empty list. */
bool secrets_load(struct arena *arena, const char *plugin, struct list *secrets,
                  struct problem *problem);

/* An empty list removes the file. Hold the lock from the load to the save. */
bool secrets_save(struct arena *arena, const char *plugin, const struct list *secrets,
                  struct problem *problem);

/* The NAME of "NAME=value". */
const char *secrets_name(struct arena *arena, const char *variable);
