/* Frees the space of what the plugin store no longer needs. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

/* An unused path in the store, of the only form that is ever collected. */
const char *collect_fresh_path(struct arena *arena, const char *name);

/* Makes an empty folder in the store that is spared until this process ends. Hold the lock. */
bool collect_make_draft(struct arena *arena, const char **path, struct problem *problem);

/* Removes the drafts and temporary files of commands that were killed. Both may hold secrets. Hold
 * the lock. Whatever cannot be removed stays for the next time. */
void collect_leftovers(void);

/* The same, and each version that no plugin links to and no jail has mounted. */
void collect_garbage(void);
