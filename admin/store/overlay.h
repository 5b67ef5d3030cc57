/* Merges the flags of `plugin set` into a manifest's text. */
#pragma once

#include "admin/store/compose.h"

/* Removes "SECTION.KEY", or all of "SECTION". An absent key is no failure, unless no manifest can
 * have it. Removing a grant also removes its keys such as LABEL.as. */
bool overlay_unset(struct edit *edit, const char *name);

/* Sets each key of the draft. Hosts and the names of variables join those that are there, and a
 * grant replaces only one that has the same path inside the jail. Fails unless a valid manifest
 * results. */
bool overlay_draft(struct edit *edit, const char *plugin, const struct manifest_draft *draft);
