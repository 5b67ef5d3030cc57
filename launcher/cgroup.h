/* One cgroup for each jail, in a folder of our own beside systemd's slices. All of it stays root's:
 * the builder gets the limit files already open, and writes the numbers. */
#pragma once

#include "wire/handoff.h"

/* Makes the cgroup and fills its slots. On a host that offers no cgroup v2 with a memory
 * controller, succeeds with -1 in `folder`. Any other fault is a refusal. */
bool cgroup_create(struct arena *arena, struct handoff *handoff, int *folder,
                   struct problem *problem);

/* Removes the cgroups of launches that have ended. */
void cgroup_remove_ended(void);
