/* Writes the request line or status line, and the headers, of each message that the proxy
 * forwards. */
#pragma once

#include "jail/proxy/substitution.h"

/* Whether the exchange may carry a secret, so that the reply must be scrubbed. */
bool rewrite_may_carry_secret(const struct substitutions *substitutions, const struct route *route);

void rewrite_request(const struct substitutions *substitutions, const struct route *route,
                     const struct http_message *request, struct buffer *output);

/* For a request to the upstream proxy: with an absolute URL and the Proxy-Authorization line. */
void rewrite_request_to_forward(const struct route *route, const struct http_message *request,
                                const char *login_header, struct buffer *output);

/* Whether the body is compressed or otherwise encoded, so that we could not find a secret in it. */
bool rewrite_is_encoded(const struct http_message *response);

/* `framing` is how the body will be sent to the client, which may differ from how it arrives. */
void rewrite_response(const struct http_message *response, enum framing framing, bool keeps_alive,
                      const struct scrub_table *table, struct buffer *output);
