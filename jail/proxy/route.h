/* Where a request is to go, by its target, its Host header and the connection that carried it. */
#pragma once

#include "jail/proxy/destination.h"
#include "jail/proxy/http_message.h"

struct route {
    struct destination destination;
    bool is_secure;   /* the proxy speaks TLS to the server */
    const char *path; /* with the query; points into the request, and may lack its first slash */
};

enum route_result {
    ROUTE_FOUND,
    ROUTE_MALFORMED,
    ROUTE_FORGED, /* the request names `other` as well as the route's destination */
};

/* `fixed` is the destination that the connection was opened for, by CONNECT or by its address. It
 * is NULL for a plain proxy connection, on which each request names its own. */
enum route_result route_find(const struct http_message *request, const struct route *fixed,
                             struct route *route, struct destination *other);

uint16_t route_default_port(const struct route *route);
