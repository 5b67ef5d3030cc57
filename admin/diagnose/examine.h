/* What `check` and `doctor` look over. */
#pragma once

#include "admin/diagnose/findings.h"

/* Every policy file and every plugin's files. */
void review_policy(struct findings *findings);

/* Whether the installed programs, folders and accounts are as the launcher needs them. The caller
 * is a user who should be able to launch, or NULL. */
void installation_examine(struct findings *findings, const char *caller);
