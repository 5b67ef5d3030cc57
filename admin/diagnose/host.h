/* What this kernel, and any container around us, lets a jail have. */
#pragma once

#include "admin/diagnose/report.h"

#define HOST_WITHOUT_CGROUPS                                                                    \
    "with no writable cgroup v2, memory is limited for each process and not for the jail, and " \
    "cpu, io_read and io_write are not enforced"
#define HOST_CGROUPS_REQUIRED                                                                \
    "'cgroup = required', but /sys/fs/cgroup is no writable cgroup v2; mount one, or write " \
    "'cgroup = auto'"

bool host_has_cgroups(void);

/* Reports on privileges, namespaces, seccomp, Landlock and cgroups. */
void host_examine(struct report *report);
