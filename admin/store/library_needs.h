/* Looks for the libraries that a plugin's library needs, as the C library would in its jail. */
#pragma once

#include "lib/policy/manifest.h"

/* Refuses a library that needs one which the jail would lack. `folder` becomes /app; it is NULL for
 * a library on its own. The manifest's grants count too. */
bool library_needs_check(struct arena *arena, const char *library, const char *folder,
                         const struct manifest *manifest, struct problem *problem);
