/* The parts of an entry that depend on this host's files. */
#pragma once

#include "admin/import/client_config.h"

/* Reads the entry's env files and finds a plain command's program, or marks it as refused. The
 * author owns the client's file. */
bool host_files_resolve(struct arena *arena, uid_t author, struct server *server);

/* Lines such as "[read] path1 = /srv/notes", for the administrator to consider. */
struct list host_files_proposals(struct arena *arena, const struct server *server);

/* Whether the plugin of that name runs the very source or command that the entry names. */
bool host_files_have_plugin(struct arena *arena, const struct server *server);
