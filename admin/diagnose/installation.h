/* Whether the installed programs, folders and accounts are as the launcher needs them. */
#pragma once

#include "admin/diagnose/report.h"

/* The caller is a user who should be able to launch, or NULL. */
void installation_examine(struct report *report, const char *caller);
