/* Writes the heads that the proxy passes on. */
#pragma once

#include "jail/proxy/substitution.h"

/* Whether the exchange may carry a secret, so that the reply must be scrubbed. */
bool rewrite_may_carry_secret(const struct substitutions *substitutions, const struct route *route);

void rewrite_request(const struct substitutions *substitutions, const struct route *route,
                     const struct http_message *request, struct buffer *output);

/* For the site's proxy: with the whole URL, and with the header line that logs in there. */
void rewrite_request_to_forward(const struct route *route, const struct http_message *request,
                                const char *login_header, struct buffer *output);

/* Whether the body is in an encoding in which a secret could not be found. */
bool rewrite_is_encoded(const struct http_message *response);

/* The framing is the one towards the client. */
void rewrite_response(const struct http_message *response, enum framing framing, bool keeps_alive,
                      const struct scrub_table *table, struct buffer *output);
