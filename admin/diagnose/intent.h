/* Finds the mistakes in one policy file, and what was probably meant. */
#pragma once

#include "admin/diagnose/findings.h"

enum policy_kind {
    POLICY_PROFILE,
    POLICY_MANIFEST,
};

/* Reports the reader's refusal of an open file, then mends or drops that line in memory and reads
 * on, for as long as what follows cannot be an echo of it. Returns whether the file is valid. */
bool intent_review(struct findings *findings, enum policy_kind kind, int descriptor,
                   const char *path, const char *name);
