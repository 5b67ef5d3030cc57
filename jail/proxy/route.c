#include "jail/proxy/route.h"

#include <string.h>
#include <strings.h>

uint16_t route_default_port(const struct route *route)
{
    return route->is_secure ? HTTPS_PORT : HTTP_PORT;
}

static bool parse_url(const char *url, struct route *route)
{
    route->is_secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!route->is_secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    const char *authority = strchr(url, '/') + 2;
    const size_t length = strcspn(authority, "/?");
    route->path = authority + length;
    return destination_parse(&route->destination, authority, length, route_default_port(route));
}

/* The Host header must name the route's destination. It may omit the port, since the proxy writes a
 * new Host header anyway. */
static enum route_result check_host(const struct http_message *request, const struct route *route,
                                    struct destination *other)
{
    const char *host = http_message_header(request, "Host");
    if (!host)
        return request->parser.http_minor == 0 ? ROUTE_FOUND : ROUTE_MALFORMED;
    if (http_message_count_headers(request, "Host") > 1 ||
        !destination_parse(other, host, strlen(host), route->destination.port))
        return ROUTE_MALFORMED;
    return destination_equals(other, &route->destination) ? ROUTE_FOUND : ROUTE_FORGED;
}

/* A CONNECT has no body, and cannot stand inside another's tunnel. */
static enum route_result find_for_connect(const struct http_message *request,
                                          const struct route *fixed, struct route *route)
{
    const char *target = request->target;
    if (fixed || request->stage != HTTP_MESSAGE_COMPLETE ||
        !destination_parse(&route->destination, target, strlen(target), 0))
        return ROUTE_MALFORMED;
    return ROUTE_FOUND;
}

enum route_result route_find(const struct http_message *request, const struct route *fixed,
                             struct route *route, struct destination *other)
{
    const char *target = request->target;
    *route = (struct route){.path = ""};
    if (request->parser.method == HTTP_CONNECT)
        return find_for_connect(request, fixed, route);
    if (fixed && (target[0] == '/' || strcmp(target, "*") == 0)) {
        *route = *fixed;
        route->path = target;
    } else if (!parse_url(target, route) || (fixed && fixed->is_secure != route->is_secure)) {
        return ROUTE_MALFORMED;
    } else if (fixed && !destination_equals(&route->destination, &fixed->destination)) {
        *other = route->destination;
        route->destination = fixed->destination;
        return ROUTE_FORGED;
    }
    return check_host(request, route, other);
}
