/* Key sets that clients name by URL. The fetcher gets them, and they are kept here. */
#pragma once

#include "lib/policy/client.h"

#include <jansson.h>

/* The keys as last fetched, or NULL. Old ones are fetched again in the background. */
const json_t *key_sets_find(const struct client *client);

/* For a token that none of them has signed. True if a fetch is under way, after which the postponed
 * exchanges go on. False if the last one was too recent. */
bool key_sets_fetch_again(const struct client *client);
