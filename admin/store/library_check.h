/* Whether a file can be a plugin's library. */
#pragma once

#include "lib/base/problem.h"

/* Refuses what is not a whole shared library, for this machine, that exports mcp_main. */
bool library_check(const char *path, struct problem *problem);

/* The same, but gives the very file that was checked, open at its start; or -1. */
int library_open(const char *path, struct problem *problem);
