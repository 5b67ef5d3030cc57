/* Credentials with their real values, and the swap of a placeholder for one. */
#pragma once

#include "base/buffer.h"
#include "policy/egress.h"
#include "proxy/route.h"
#include "proxy/scrub.h"

struct secret {
    const struct credential *credential;
    const char *value; /* free of control characters */
    const char *placeholder;
};

struct secrets {
    struct secret *items;
    size_t count;
    struct scrub_table table;
};

/* Whether any secret may be sent there. */
bool secrets_concern(const struct secrets *secrets, const struct destination *destination);

/* Both add to the output what the server is to be sent, and say whether it holds a secret. They
 * swap only over TLS, for the credential's own hosts, and in the place that it names. */
bool secrets_swap_in_path(const struct secrets *secrets, const struct route *route,
                          struct buffer *output);
bool secrets_swap_in_value(const struct secrets *secrets, const struct route *route,
                           const struct header *header, struct buffer *output);
