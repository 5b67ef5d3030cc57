/* Whether this host has cgroups for jails: the part of lib/plan/cgroup.h that root needs. */
#pragma once

#include "lib/base/problem.h"

/* Whether the launcher gives each jail a cgroup. Fails only if it cannot find out. */
bool cgroup_is_offered(bool *is_offered, struct problem *problem);

/* Reads a short file of the cgroup file system. */
enum {
    CGROUP_TEXT_SIZE = 256
};
bool cgroup_read(const char *path, char text[CGROUP_TEXT_SIZE], struct problem *problem);
