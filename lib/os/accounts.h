/* The host's user accounts. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/identity.h"
#include "lib/base/problem.h"

/* Makes a system user with a group of its own, and with no home or shell, unless the name is taken.
 * The comment may be empty. */
bool accounts_create(struct arena *arena, const char *name, const char *comment,
                     struct problem *problem);

/* For a child that needs no rights at all. */
extern const struct account accounts_nobody;
