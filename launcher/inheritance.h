/* The process state that survives exec, all of which the caller chose. */
#pragma once

#include "base/problem.h"

/* Resets limits, descriptors, signals, timers, umask and working folder. Afterwards descriptors
 * 0 to 2 are open and no other is. */
bool inheritance_reset(struct problem *problem);
