/* Whether a client of the gateway fits what is installed. */
#pragma once

#include "lib/policy/client.h"

/* Refuses a client with a plugin that the gateway could not start for it, or with unusable keys. */
bool clients_check(struct arena *arena, const struct client *client, struct problem *problem);

/* Whether the client has a header for that variable. */
bool clients_give_variable(const struct client *client, const char *variable);

/* Refuses a file that the gateway's user cannot read. */
bool clients_check_readable(const char *path, struct problem *problem);
