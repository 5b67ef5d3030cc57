/* Lays flags over a manifest's text, for `plugin set`. */
#pragma once

#include "admin/store/compose.h"

/* Removes "SECTION.KEY", or all of "SECTION". One that is absent is no failure, unless no manifest
 * can have it. A grant takes its further keys along. */
bool overlay_unset(struct edit *edit, const char *name);

/* Sets each key of the draft. Hosts and the names of variables join those that are there, and a
 * grant replaces only one that has the same path inside the jail. Fails unless a valid manifest
 * results. */
bool overlay_draft(struct edit *edit, const char *plugin, const struct manifest_draft *draft);
