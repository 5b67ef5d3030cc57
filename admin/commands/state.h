/* The lasting folders of plugins with `state = yes`. */
#pragma once

#include "admin/cli/selection.h"
#include "base/problem.h"

bool state_count(struct arena *arena, const struct selection *selection, size_t *count,
                 struct problem *problem);

/* Removes none of the folders if a jail is using one. Prints a line for each. Hold the lock. */
bool state_remove(struct arena *arena, const struct selection *selection, struct problem *problem);
