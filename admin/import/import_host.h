/* The parts of an entry that depend on this host's files. */
#pragma once

#include "admin/import/client_config.h"

/* Reads the entry's env files and finds a plain command's program, or marks it as refused. The
 * author owns the client's file. */
bool import_host_resolve(struct arena *arena, uid_t author, struct server *server);

/* Lines such as "[read] path1 = /srv/notes", for the administrator to consider. */
struct list import_host_proposals(struct arena *arena, const struct server *server);

/* Whether the plugin of that name runs the very source or command that the entry names. */
bool import_host_has(struct arena *arena, const struct server *server);
