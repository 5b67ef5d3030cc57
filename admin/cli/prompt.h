/* Questions to the person at the terminal. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

/* Reads a value without showing it. It may be empty. */
bool prompt_secret(struct arena *arena, const char *name, char **value, struct problem *problem);

/* Anything but "y" or "yes" is a no. */
bool prompt_confirm(const char *question);
