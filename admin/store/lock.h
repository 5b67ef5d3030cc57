/* One change to the installation at a time. */
#pragma once

#include "base/problem.h"

/* Call this before reading whatever a change depends on. It refuses anyone but root, waits for
 * another change to end, and sets the umask to 022. The lock lasts until this process ends, and
 * taking it again does nothing. */
bool lock_take(struct problem *problem);

/* The refusal alone, for a command that has questions to ask first. */
bool lock_check_root(struct problem *problem);
