/* What this kernel, and any container around us, lets a jail have. */
#pragma once

#include "admin/diagnose/findings.h"

/* Reports on privileges, namespaces, seccomp, Landlock and cgroups. */
void host_examine(struct findings *findings);
