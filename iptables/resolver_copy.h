/* The resolv.conf that jails read: a copy of the host's, replaced together with the rules. A jail
 * cannot mount the host's own, since a mount stays with the old file after a rename. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

/* The host's file as it is now. It is empty if there is none. */
const char *resolver_copy_read_host(struct arena *arena);

/* NULL if there is no copy. */
const char *resolver_copy_read(struct arena *arena);

/* NULL removes the copy. Its folder stays, since running jails have that mounted. */
bool resolver_copy_replace(struct arena *arena, const char *text, struct problem *problem);

/* Whether there is a copy, and the host's file differs. */
bool resolver_copy_is_outdated(void);
