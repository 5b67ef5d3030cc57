/* What the gateway knows of a plugin without starting it. The launcher still decides each launch.
 */
#pragma once

#include "gateway/server/stamps.h"
#include "lib/policy/client.h"

#include <jansson.h>
#include <sys/queue.h>

struct offer {
    LIST_ENTRY(offer) link;
    struct arena arena;
    struct client_plugin named;
    struct stamps stamps; /* of all that its jails are made from */
    const char *refusal;  /* why it cannot run; if so, the rest is void */
    struct manifest manifest;
    json_t *pinned; /* NULL, or as chatshim_server gives it, with the allowed "tools" */
};

/* As the policy now is. Valid until the next call. */
const struct offer *offer_of(const struct client_plugin *plugin);
