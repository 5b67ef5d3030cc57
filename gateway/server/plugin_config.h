/* A cache of each plugin's manifest and pins. The launcher reads the policy again for each launch,
 * and has the last word. */
#pragma once

#include "gateway/server/file_stamps.h"
#include "lib/policy/client.h"

#include <jansson.h>
#include <sys/queue.h>

struct plugin_config {
    LIST_ENTRY(plugin_config) link;
    struct arena arena;
    struct client_plugin named;
    struct stamps stamps; /* of all files that a launch depends on; `sum` is the version */
    uint64_t
        secrets_folder; /* its stamp when the secrets' version, the seed of `stamps`, was read */
    int64_t secrets_read_ms;
    const char *refusal; /* why it cannot run, or NULL; if set, the fields below are unusable */
    struct manifest manifest;
    json_t *pinned; /* NULL, or as chatshim_server gives it, with the allowed "tools" */
};

/* The plugin's configuration, read again if a file has changed. Valid until the next call. */
const struct plugin_config *plugin_config_get(const struct client *client,
                                              const struct client_plugin *plugin);
