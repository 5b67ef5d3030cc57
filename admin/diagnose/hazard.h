/* Grants that undo the jail. */
#pragma once

#include "policy/manifest.h"

/* Adds a sentence for each socket that amounts to root and that a grant is, holds or would hold. */
void hazard_find(struct arena *arena, const struct manifest *manifest, struct list *warnings);
