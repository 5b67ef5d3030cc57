/* What this host's cgroups can enforce. The launcher, the builder, `explain` and `doctor` all ask
 * here, so none of them can promise what another will not give. */
#pragma once

#include "lib/plan/cgroup_offer.h"

/* The controllers of one jail's cgroup. Without memory it gets no cgroup, and so none of them. */
struct controllers {
    bool memory;
    bool swap;
    bool cpu;
    bool pids;
    bool io;
};

/* The controllers that a launch would get now. The builder knows its own from the launcher. */
bool cgroup_preflight(struct controllers *controllers, struct problem *problem);
