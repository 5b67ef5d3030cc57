/* The gateway's settings and clients, as their files now are. Every pointer from here is valid only
 * until the next client_table_refresh. */
#pragma once

#include "lib/policy/client.h"
#include "lib/policy/gateway.h"

#include <jansson.h>

struct client_entry {
    struct client client;
    json_t *keys;     /* from keys_path, as token_verify takes them */
    uint64_t version; /* changes with the client's files */
    bool is_known;    /* see client_generation_is_known */
};

struct client_table {
    struct gateway_settings settings;
    struct client_entry *entries; /* one with a faulty file is left out, and logged */
    size_t count;
};

extern struct client_table client_table;

/* Reads whatever has changed. Faulty settings are logged, and the last good ones stay. */
void client_table_refresh(void);

const struct client_entry *client_table_find(const char *name);
