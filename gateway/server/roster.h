/* The gateway's settings and clients, as their files now say. Whatever comes from here is valid
 * until the next roster_refresh. */
#pragma once

#include "lib/policy/client.h"
#include "lib/policy/gateway.h"

#include <jansson.h>

struct member {
    struct client client;
    json_t *keys;     /* from keys_path, as token_verify takes them */
    uint64_t version; /* changes with the client's files */
};

struct roster {
    struct gateway_settings settings;
    struct member *members; /* a client whose files are at fault is left out, and logged */
    size_t count;
};

extern struct roster roster;

/* Reads whatever has changed. Faulty settings are logged, and the last good ones stay. */
void roster_refresh(void);

const struct member *roster_find(const char *name);
