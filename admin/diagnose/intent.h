/* Finds the mistakes in one policy file, and what was probably meant. */
#pragma once

#include "admin/diagnose/findings.h"

enum policy_kind {
    POLICY_PROFILE,
    POLICY_MANIFEST,
    POLICY_CLIENT,
    POLICY_GATEWAY,
};

/* Reports why the reader refuses an open file. It then corrects or drops that line in memory and
 * reads again, until further errors could be consequences of an earlier one. Returns whether the
 * file is valid. */
bool intent_review(struct findings *findings, enum policy_kind kind, int descriptor,
                   const char *path, const char *name);

/* The same for an installed file, which must be root's alone. */
bool intent_review_file(struct findings *findings, enum policy_kind kind, const char *path,
                        const char *name);
