/* Frees the space of what the plugin store no longer needs. */
#pragma once

#include "base/arena.h"

/* An unused path in the store, of the only form that is ever collected. */
const char *collect_fresh_path(struct arena *arena, const char *name);

/* Removes the drafts of other processes, files that an interrupted change left, and each version
 * that no plugin links to and no jail has mounted. Hold the lock. Whatever cannot be removed stays
 * for the next time. */
void collect_garbage(void);
