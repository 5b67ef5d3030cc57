/* Finds the mistakes in one policy file, and what was probably meant. */
#pragma once

#include "admin/diagnose/findings.h"

enum policy_kind {
    POLICY_PROFILE,
    POLICY_MANIFEST,
};

/* Reports why the reader refuses an open file. It then corrects or drops that line in memory and
 * reads again, until further errors could be consequences of an earlier one. Returns whether the
 * file is valid. */
bool intent_review(struct findings *findings, enum policy_kind kind, int descriptor,
                   const char *path, const char *name);
