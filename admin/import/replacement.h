/* What `import` may print about an entry. None of it holds a secret. */
#pragma once

#include "admin/import/client_config.h"

/* The entry that starts the server through the launcher. */
json_t *replacement_entry(struct arena *arena, const struct server *server, const char *profile);

/* Takes the new entries, and returns a document of the same shape as the client's. */
json_t *replacement_document(struct arena *arena, const struct client_config *config,
                             json_t *entries);

/* The server's arguments, with each that is not plainly harmless replaced by ***. */
struct list replacement_arguments(struct arena *arena, const struct server *server,
                                  bool *any_hidden);

/* Whether the entry's values hide in that text, or it is neither a plain word nor a plain path. */
bool replacement_may_be_secret(const struct server *server, const char *text);
