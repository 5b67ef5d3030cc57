/* One change to the installation at a time. */
#pragma once

#include "lib/base/problem.h"

/* Call this before reading whatever a change depends on. It refuses anyone but root, waits up to
 * five minutes for another change to end, sets the umask to 022, puts the command on record, and
 * clears what killed commands have left. The lock lasts until this process ends, and taking it
 * again does nothing. */
bool lock_take(struct problem *problem);

/* Lets other commands make changes during a long download. Whatever was read under the lock must be
 * read again after the next lock_take. */
void lock_release(void);

/* Only the check for root, for a command that asks questions before it takes the lock. */
bool lock_check_root(struct problem *problem);
