/* Finds out before anything is fetched whether an entry's plugin could be added, and would start
 * with the grants that are proposed for it. */
#pragma once

#include "admin/import/client_config.h"

/* Turns the server's paths into grants that a launch would accept, or marks the server as
 * refused. */
bool preflight_check(struct arena *arena, struct server *server);

/* Those grants as lines of a manifest, such as "[read]" and "path1 = /srv/notes". */
struct list preflight_proposals(struct arena *arena, const struct server *server);
