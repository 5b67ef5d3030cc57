#include "jail/proxy/circuit.h"

#include "jail/proxy/hello.h"
#include "jail/proxy/transfer.h"

#include <errno.h>
#include <string.h>

enum {
    FIRST_WORD_MS = 1000 /* how long a refusal waits to learn which protocol the client speaks */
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

static bool read_request(struct circuit *circuit, struct http_message *request)
{
    if (transfer_head(&circuit->client, request, HTTP_REQUEST, fiber_deadline(CIRCUIT_HEAD_MS)))
        return true;
    if (request->stage == HTTP_MESSAGE_OVERSIZED)
        return circuit_refuse(circuit, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                              "the head of a request may have %d bytes and %d headers",
                              HTTP_MESSAGE_MAX_REQUEST_HEAD, HTTP_MESSAGE_MAX_HEADERS);
    if (request->stage == HTTP_MESSAGE_IN_HEAD && errno == ETIMEDOUT)
        return circuit_refuse(circuit, HTTP_STATUS_REQUEST_TIMEOUT,
                              "the head of a request must arrive within %d seconds",
                              CIRCUIT_HEAD_MS / 1000);
    return request->head_length > 0 &&
           circuit_refuse(circuit, HTTP_STATUS_BAD_REQUEST, "the request is not valid HTTP/1");
}

static bool find_route(struct circuit *circuit, const struct http_message *request,
                       const struct route *fixed, struct route *route)
{
    struct destination other;
    const enum route_result result = route_find(request, fixed, route, &other);
    if (result == ROUTE_FORGED)
        return circuit_deny_forgery(circuit, &route->destination, &other);
    return result == ROUTE_FOUND ||
           circuit_refuse(circuit, HTTP_STATUS_BAD_REQUEST,
                          "the request's target or its Host header is missing or not valid");
}

/* Serves requests until the connection is over, or until a CONNECT, for which it returns true. */
static bool serve_requests(struct circuit *circuit, const struct route *fixed, struct route *route)
{
    struct http_message request = {0};
    bool is_connect = false;
    bool goes_on = !fixed || await_input(&circuit->client, CIRCUIT_IDLE_MS);
    while (goes_on && read_request(circuit, &request) &&
           find_route(circuit, &request, fixed, route)) {
        is_connect = request.parser.method == HTTP_CONNECT;
        goes_on = !is_connect && exchange_run(circuit, route, &request) &&
                  await_input(&circuit->client, CIRCUIT_IDLE_MS);
    }
    http_message_free(&request);
    if (circuit->refusal)
        circuit_send_refusal(circuit, false);
    return is_connect;
}

static bool end_tls(struct circuit *circuit, const struct destination *destination)
{
    char host[DESTINATION_TEXT_SIZE];
    if (connection_secure(&circuit->client,
                          tls_library()->pose_as(&circuit->proxy->authority, destination),
                          fiber_deadline(CIRCUIT_HANDSHAKE_MS)))
        return true;
    const char *advice = tls_library()->advice();
    if (advice)
        notifier_tell(&circuit->proxy->notifier, "TLS for %s failed: %s",
                      destination_format(destination, 0, host), advice);
    return false;
}

/* serve_destination reads all that comes on HTTP's own port. */
static bool connect_ahead(struct circuit *circuit, const struct route *route)
{
    const bool is_http = route->destination.port == HTTP_PORT;
    return upstream_connect(circuit, route,
                            is_http ? UPSTREAM_FOR_PLAIN_HTTP : UPSTREAM_FOR_ANY_BYTES);
}

/* The server is already connected. */
static void serve_destination(struct circuit *circuit, const struct destination *destination)
{
    struct connection *client = &circuit->client;
    const bool gets_secret = substitutions_concern(&circuit->proxy->substitutions, destination);
    /* On HTTP's own port the Host header chooses the site, so it must be read. */
    if (!gets_secret && destination->port != HTTP_PORT) {
        tunnel_run(circuit);
        return;
    }
    if (!await_input(client, CIRCUIT_IDLE_MS))
        return;
    const struct route fixed = {.destination = *destination,
                                .is_secure = gets_secret && starts_tls(client)};
    struct route route;
    if (!fixed.is_secure || end_tls(circuit, destination))
        serve_requests(circuit, &fixed, &route);
}

void serve_proxy_client(struct circuit *circuit)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    struct route route;
    if (!serve_requests(circuit, NULL, &route))
        return;
    connection_close(&circuit->server);
    if (!connect_ahead(circuit, &route))
        circuit_send_refusal(circuit, false);
    else if (connection_write(&circuit->client, established, strlen(established)))
        serve_destination(circuit, &route.destination);
}

/* The address that the client dialled is a name's, a listed one, or the jail's own loopback. */
static bool find_dialled(const struct circuit *circuit, struct destination *destination)
{
    const struct proxy *proxy = circuit->proxy;
    if (!destination_of_socket(destination, circuit->client.socket))
        return false;
    const char *name = names_find(&proxy->names, destination->host);
    if (!name && !egress_matches(&proxy->egress.hosts, destination->host, destination->port) &&
        (strcmp(destination->host, "127.0.0.1") == 0 || strcmp(destination->host, "::1") == 0))
        name = "localhost";
    return !name || destination_set(destination, name, strlen(name), destination->port);
}

/* A client that starts TLS at once can be told a status only from inside that. The answer waits for
 * the request, since clients take an earlier one for a fault. */
static void refuse_dialled(struct circuit *circuit, const struct destination *destination)
{
    struct connection *client = &circuit->client;
    if (!await_input(client, FIRST_WORD_MS)) {
        connection_abort(client);
        return;
    }
    if (starts_tls(client)) {
        SSL *tls = tls_library()->pose_as(&circuit->proxy->authority, destination);
        if (!connection_secure(client, tls, fiber_deadline(CIRCUIT_HEAD_MS)) ||
            !await_input(client, CIRCUIT_HEAD_MS))
            return;
    }
    circuit_send_refusal(circuit, false);
}

void serve_port_client(struct circuit *circuit)
{
    struct route route = {0};
    if (!find_dialled(circuit, &route.destination))
        return;
    if (connect_ahead(circuit, &route))
        serve_destination(circuit, &route.destination);
    else
        refuse_dialled(circuit, &route.destination);
}
