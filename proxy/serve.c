#include "proxy/serve.h"

#include "proxy/exchange.h"
#include "proxy/hello.h"
#include "proxy/transfer.h"
#include "proxy/tunnel.h"
#include "proxy/upstream.h"

#include <errno.h>
#include <string.h>

enum {
    FIRST_WORD_MS = 1000 /* how long a refusal waits to learn which protocol the client speaks */
};

static bool await_input(struct stream *client, int64_t milliseconds)
{
    return stream_unread_length(client) > 0 || stream_fill(client, fiber_deadline(milliseconds));
}

static bool read_request(struct session *session, struct message *request)
{
    if (transfer_head(&session->client, request, HTTP_REQUEST, fiber_deadline(SESSION_HEAD_MS)))
        return true;
    if (request->stage == MESSAGE_OVERSIZED)
        return session_refuse(session, HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE,
                              "the head of a request may have %d bytes and %d headers",
                              MESSAGE_MAX_REQUEST_HEAD, MESSAGE_MAX_HEADERS);
    if (request->stage == MESSAGE_IN_HEAD && errno == ETIMEDOUT)
        return session_refuse(session, HTTP_STATUS_REQUEST_TIMEOUT,
                              "the head of a request must arrive within %d seconds",
                              SESSION_HEAD_MS / 1000);
    return request->head_length > 0 &&
           session_refuse(session, HTTP_STATUS_BAD_REQUEST, "the request is not valid HTTP/1");
}

static bool find_route(struct session *session, const struct message *request,
                       const struct route *fixed, struct route *route)
{
    struct destination other;
    const enum route_result result = route_find(request, fixed, route, &other);
    if (result == ROUTE_FORGED)
        return session_deny_forgery(session, &route->destination, &other);
    return result == ROUTE_FOUND ||
           session_refuse(session, HTTP_STATUS_BAD_REQUEST,
                          "the request's target or its Host header is missing or not valid");
}

/* Serves requests until the connection is over, or until a CONNECT, for which it returns true. */
static bool serve_requests(struct session *session, const struct route *fixed, struct route *route)
{
    struct message request = {0};
    bool is_connect = false;
    bool goes_on = !fixed || await_input(&session->client, SESSION_IDLE_MS);
    while (goes_on && read_request(session, &request) &&
           find_route(session, &request, fixed, route)) {
        is_connect = request.parser.method == HTTP_CONNECT;
        goes_on = !is_connect && exchange_run(session, route, &request) &&
                  await_input(&session->client, SESSION_IDLE_MS);
    }
    message_free(&request);
    if (session->refusal)
        session_send_refusal(session, false);
    return is_connect;
}

static bool end_tls(struct session *session, const struct destination *destination)
{
    char host[DESTINATION_TEXT_SIZE];
    if (stream_secure(&session->client, authority_pose_as(&session->proxy->authority, destination),
                      fiber_deadline(SESSION_HANDSHAKE_MS)))
        return true;
    const char *advice = authority_advice();
    if (advice)
        report_notice(&session->proxy->reporter, "TLS for %s failed: %s",
                      destination_format(destination, 0, host), advice);
    return false;
}

/* The server is already connected. */
static void serve_destination(struct session *session, const struct destination *destination)
{
    struct stream *client = &session->client;
    const bool gets_secret = secrets_concern(&session->proxy->secrets, destination);
    /* On HTTP's own port the Host header chooses the site, so it must be read. */
    if (!gets_secret && destination->port != HTTP_PORT) {
        tunnel_run(session);
        return;
    }
    if (!await_input(client, SESSION_IDLE_MS))
        return;
    const struct route fixed = {
        .destination = *destination,
        .is_secure =
            gets_secret && hello_may_be_tls(stream_unread(client), stream_unread_length(client))};
    struct route route;
    if (!fixed.is_secure || end_tls(session, destination))
        serve_requests(session, &fixed, &route);
}

void serve_proxy_client(struct session *session)
{
    static const char established[] = "HTTP/1.1 200 Connection established\r\n\r\n";
    struct route route;
    if (!serve_requests(session, NULL, &route))
        return;
    stream_close(&session->server);
    if (!upstream_connect(session, &route))
        session_send_refusal(session, false);
    else if (stream_write(&session->client, established, strlen(established)))
        serve_destination(session, &route.destination);
}

/* The address that the client dialled is a name's, a listed one, or the jail's own loopback. */
static bool find_dialled(const struct session *session, struct destination *destination)
{
    const struct proxy *proxy = session->proxy;
    if (!destination_of_socket(destination, session->client.socket))
        return false;
    const char *name = names_find(&proxy->names, destination->host);
    if (!name && !egress_matches(&proxy->egress.hosts, destination->host, destination->port) &&
        (strcmp(destination->host, "127.0.0.1") == 0 || strcmp(destination->host, "::1") == 0))
        name = "localhost";
    return !name || destination_set(destination, name, strlen(name), destination->port);
}

/* A client that starts TLS at once can be told a status only from inside that. The answer waits for
 * the request, since clients take an earlier one for a fault. */
static void refuse_dialled(struct session *session, const struct destination *destination)
{
    struct stream *client = &session->client;
    if (!await_input(client, FIRST_WORD_MS)) {
        stream_abort(client);
        return;
    }
    if (!hello_may_be_tls(stream_unread(client), stream_unread_length(client)) ||
        (stream_secure(client, authority_pose_as(&session->proxy->authority, destination),
                       fiber_deadline(SESSION_HEAD_MS)) &&
         await_input(client, SESSION_HEAD_MS)))
        session_send_refusal(session, false);
}

void serve_port_client(struct session *session)
{
    struct route route = {0};
    if (!find_dialled(session, &route.destination))
        return;
    if (upstream_connect(session, &route))
        serve_destination(session, &route.destination);
    else
        refuse_dialled(session, &route.destination);
}
