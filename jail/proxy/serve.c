/* Decides how to serve a new connection from the plugin: as HTTP that the proxy reads, as TLS that
 * it terminates in order to insert a credential, or as a tunnel that it does not read. */
#include "jail/proxy/flow.h"

#include "jail/proxy/hello.h"
#include "jail/proxy/transfer.h"

#include <errno.h>
#include <string.h>

enum {
    FIRST_BYTES_MS = 1000 /* how long to wait for them, to refuse in the client's protocol */
};

static bool await_input(struct connection *client, int64_t milliseconds)
{
    return connection_unread_length(client) > 0 ||
           connection_fill(client, fiber_deadline(milliseconds));
}

static bool starts_tls(const struct connection *client)
{
    return hello_may_be_tls(connection_unread(client), connection_unread_length(client));
}

static bool read_request(struct flow *flow, struct http_message *request)
{
    if (transfer_head(&flow->client, request, HTTP_REQUEST, fiber_deadline(FLOW_HEAD_MS)))
        return true;
    if (request->stage == HTTP_MESSAGE_OVERSIZED)
        return flow_refuse(flow, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                           "the head of a request may have %d bytes and %d headers",
                           HTTP_MESSAGE_MAX_REQUEST_HEAD, HTTP_MESSAGE_MAX_HEADERS);
    if (request->stage == HTTP_MESSAGE_IN_HEAD && errno == ETIMEDOUT)
        return flow_refuse(flow, HTTP_STATUS_REQUEST_TIMEOUT,
                           "the head of a request must arrive within %d seconds",
                           FLOW_HEAD_MS / 1000);
    return request->head_length > 0 &&
           flow_refuse(flow, HTTP_STATUS_BAD_REQUEST, "the request is not valid HTTP/1");
}

static bool find_route(struct flow *flow, const struct http_message *request,
                       const struct route *fixed, struct route *route)
{
    struct destination other;
    const enum route_result result = route_find(request, fixed, route, &other);
    if (result == ROUTE_FORGED)
        return flow_deny_forgery(flow, &route->destination, &other);
    return result == ROUTE_FOUND ||
           flow_refuse(flow, HTTP_STATUS_BAD_REQUEST,
                       "the request's target or its Host header is missing or not valid");
}

/* Serves requests until the connection is over, or until a CONNECT, for which it returns true. */
static bool serve_requests(struct flow *flow, const struct route *fixed, struct route *route)
{
    struct http_message request = {0};
    bool is_connect = false;
    bool goes_on = !fixed || await_input(&flow->client, FLOW_IDLE_MS);
    while (goes_on && read_request(flow, &request) && find_route(flow, &request, fixed, route)) {
        is_connect = request.parser.method == HTTP_CONNECT;
        goes_on = !is_connect && exchange_run(flow, route, &request) &&
                  await_input(&flow->client, FLOW_IDLE_MS);
    }
    http_message_free(&request);
    if (flow->refusal)
        flow_send_refusal(flow, false);
    return is_connect;
}

static bool terminate_tls(struct flow *flow, const struct destination *destination)
{
    char host[DESTINATION_TEXT_SIZE];
    if (connection_secure(&flow->client,
                          tls_library()->impersonate(&flow->proxy->authority, destination),
                          fiber_deadline(FLOW_HANDSHAKE_MS)))
        return true;
    const char *advice = tls_library()->advice();
    if (advice)
        notifier_tell(&flow->proxy->notifier, "TLS for %s failed: %s",
                      destination_format(destination, 0, host), advice);
    return false;
}

/* Connects before the client has sent anything. On port 80 serve_destination will parse every
 * request, so the connection only has to carry plain HTTP. */
static bool connect_ahead(struct flow *flow, const struct route *route)
{
    const bool is_http = route->destination.port == HTTP_PORT;
    return upstream_connect(flow, route,
                            is_http ? UPSTREAM_FOR_PLAIN_HTTP : UPSTREAM_FOR_ANY_BYTES);
}

/* The server is already connected. */
static void serve_destination(struct flow *flow, const struct destination *destination)
{
    struct connection *client = &flow->client;
    const bool gets_secret = substitutions_concern(&flow->proxy->substitutions, destination);
    /* On port 80 the Host header selects the site, so it must be checked, and a blind tunnel will
     * not do. */
    if (!gets_secret && destination->port != HTTP_PORT) {
        tunnel_run(flow);
        return;
    }
    if (!await_input(client, FLOW_IDLE_MS))
        return;
    const struct route fixed = {.destination = *destination,
                                .is_secure = gets_secret && starts_tls(client)};
    struct route route;
    if (!fixed.is_secure || terminate_tls(flow, destination))
        serve_requests(flow, &fixed, &route);
}

void serve_proxy_client(struct flow *flow)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    struct route route;
    if (!serve_requests(flow, NULL, &route))
        return;
    connection_close(&flow->server);
    if (!connect_ahead(flow, &route))
        flow_send_refusal(flow, false);
    else if (connection_write(&flow->client, established, strlen(established)))
        serve_destination(flow, &route.destination);
}

/* Finds the destination from the address that the client connected to. That is an address from
 * names.h, an address that the manifest lists, or the jail's own localhost. */
static bool find_dialled(const struct flow *flow, struct destination *destination)
{
    const struct proxy *proxy = flow->proxy;
    if (!destination_of_socket(destination, flow->client.socket))
        return false;
    const char *name = names_find(&proxy->names, destination->host);
    if (!name && !egress_matches(&proxy->egress.hosts, destination->host, destination->port) &&
        (strcmp(destination->host, "127.0.0.1") == 0 || strcmp(destination->host, "::1") == 0))
        name = "localhost";
    return !name || destination_set(destination, name, strlen(name), destination->port);
}

/* A client that begins with TLS can only be sent an HTTP status inside TLS, so we complete the
 * handshake first. We also wait for its request, since clients treat an earlier response as a
 * protocol error. */
static void refuse_dialled(struct flow *flow, const struct destination *destination)
{
    struct connection *client = &flow->client;
    if (!await_input(client, FIRST_BYTES_MS)) {
        connection_abort(client);
        return;
    }
    if (starts_tls(client)) {
        SSL *tls = tls_library()->impersonate(&flow->proxy->authority, destination);
        if (!connection_secure(client, tls, fiber_deadline(FLOW_HEAD_MS)) ||
            !await_input(client, FLOW_HEAD_MS))
            return;
    }
    flow_send_refusal(flow, false);
}

void serve_port_client(struct flow *flow)
{
    struct route route = {0};
    if (!find_dialled(flow, &route.destination))
        return;
    if (connect_ahead(flow, &route))
        serve_destination(flow, &route.destination);
    else
        refuse_dialled(flow, &route.destination);
}
