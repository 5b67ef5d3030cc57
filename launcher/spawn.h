/* Splits a launch into its two processes. */
#pragma once

#include "wire/handoff.h"

#include <stdint.h>

/* Forks the first process of a new pid namespace: when it ends, the kernel kills all that it
 * started. It is born in the cgroup, unless that is -1, and its stderr is the status channel.
 * Sets handoff->jail_pid, which is 0 in the child. */
bool spawn_jail(struct handoff *handoff, uint64_t more_namespaces, int cgroup,
                struct problem *problem);
