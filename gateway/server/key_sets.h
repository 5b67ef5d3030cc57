/* A cache of the JWT key sets that clients name by URL. gateway-fetcher downloads them. */
#pragma once

#include "lib/policy/client.h"

#include <jansson.h>

/* The keys as last fetched, or NULL. Old ones are fetched again in the background. */
const json_t *key_sets_find(const struct client *client);

/* Call it for a token that no cached key has signed. True if a download is under way; when it ends,
 * postponed requests are admitted again. False if the last download was too recent. */
bool key_sets_fetch_again(const struct client *client);
