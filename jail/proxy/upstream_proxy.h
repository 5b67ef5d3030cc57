/* The way through the site's own proxy, for a profile that has `proxy`. */
#pragma once

#include "jail/proxy/address.h"
#include "jail/proxy/connection.h"
#include "jail/proxy/scrub.h"

/* Start with zeros. */
struct upstream_proxy {
    const char *login_path;
    const char *login_header; /* a whole line, or empty */
    struct scrub_table table; /* finds that login in a reply */
};

/* Takes the open file with the login, or -1 where the site's proxy needs none. */
bool upstream_proxy_prepare(struct arena *arena, const struct profile *profile, int login_file,
                            struct upstream_proxy *upstream_proxy, struct problem *problem);

/* Whether the site's proxy is the way to a destination at these addresses, if it has any. */
bool upstream_proxy_applies(const struct profile *profile, const struct destination *destination,
                            const struct addresses *addresses);

/* Whether a name that only the site's proxy can look up may be left to it. */
bool upstream_proxy_may_resolve(const struct profile *profile,
                                const struct destination *destination);

/* Asks the site's proxy for a tunnel. Returns the status of its answer, or 0 without one. */
unsigned upstream_proxy_request_tunnel(const struct upstream_proxy *upstream_proxy,
                                       struct connection *site,
                                       const struct destination *destination);
