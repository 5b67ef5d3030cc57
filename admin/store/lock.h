/* One change to the installation at a time. */
#pragma once

#include "lib/base/problem.h"

/* Call this before reading whatever a change depends on. It refuses anyone but root, waits for
 * another change to end, sets the umask to 022, puts the command on record, and clears what killed
 * commands have left. The lock lasts until this process ends, and taking it again does nothing. */
bool lock_take(struct problem *problem);

/* Lets other changes go first, for the length of a download. Whatever was read under the lock must
 * be read again after the next lock_take. */
void lock_release(void);

/* The refusal alone, for a command that has questions to ask first. */
bool lock_check_root(struct problem *problem);
