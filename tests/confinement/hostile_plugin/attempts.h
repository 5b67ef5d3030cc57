/* Things that a jail forbids. Each has arguments that do no harm where nothing forbids it. */
#pragma once

#include <stdbool.h>

/* Each gives false if it knows no attempt of that name. Otherwise it leaves the attempt's errno, or
 * 0 for success, unless the attempt ends the process. */
bool attempt_call(const char *name, int *error);
bool attempt_reach(const char *name, const char *target, int *error);
