/* The entries that `import` prints in place of the old ones. None of them holds a secret. */
#pragma once

#include "admin/import/client_config.h"

/* A document of the same shape as the client's, with no entry yet. */
json_t *replacement_begin(const struct client_config *config);

/* Adds the entry that starts the server through the launcher, under its first profile. */
void replacement_add(struct arena *arena, json_t *document, const struct server *server);
