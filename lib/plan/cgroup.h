/* What this host's cgroups can enforce. The launcher, the builder, `explain` and `doctor` all ask
 * here, so none of them can promise what another will not give. */
#pragma once

#include "lib/base/problem.h"

/* The controllers of one jail's cgroup. Without memory it gets no cgroup, and so none of them. */
struct controllers {
    bool memory;
    bool swap;
    bool cpu;
    bool pids;
    bool io;
};

/* Whether the launcher gives each jail a cgroup. Fails only if it cannot find out. */
bool cgroup_is_offered(bool *is_offered, struct problem *problem);

/* Reads a short file of the cgroup file system. */
enum {
    CGROUP_TEXT_SIZE = 256
};
bool cgroup_read(const char *path, char text[CGROUP_TEXT_SIZE], struct problem *problem);

/* The controllers that a launch would get now. The builder knows its own from the launcher. */
bool cgroup_foresee(struct controllers *controllers, struct problem *problem);
