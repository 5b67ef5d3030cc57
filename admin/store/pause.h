/* Makes new launches wait while a plugin's files are renamed. lib/policy/version_lock.h has the
 * mechanism. */
#pragma once

#include "lib/base/problem.h"
#include "lib/os/swap.h"

/* Returns once no launch is between reading its policy and finishing its mounts. The caller must
 * hold the installation lock, and be quick: new launches wait until pause_end. */
bool pause_begin(int *pause, struct problem *problem);
void pause_end(int pause);

/* swap_apply, within a pause. */
bool pause_and_swap(const struct swap *swap, struct problem *problem);
