/* Holds launches back while names are switched. lib/policy/version_lock.h has the mechanism. */
#pragma once

#include "lib/base/problem.h"
#include "lib/os/swap.h"

/* Returns once no launch is between its decision and its mounts. Hold the lock, and be quick: new
 * launches wait until pause_end. */
bool pause_begin(int *pause, struct problem *problem);
void pause_end(int pause);

/* swap_apply, within a pause. */
bool pause_and_swap(const struct swap *swap, struct problem *problem);
