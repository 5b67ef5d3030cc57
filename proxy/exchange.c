#include "proxy/exchange.h"

#include "proxy/rewrite.h"
#include "proxy/transfer.h"
#include "proxy/tunnel.h"
#include "proxy/upstream.h"

#include <errno.h>
#include <poll.h>

enum {
    HANG_UP_MS = 5000
};

struct exchange {
    struct session *session;
    struct message *request;
    struct message response;
    bool is_guarded;
    uint64_t read_before; /* from the server, in earlier exchanges */
    bool is_uploaded;
    bool is_answered; /* the client has been sent the final head */
    bool keeps_alive;
};

static const struct scrub_table no_secrets;

/* A client that has only closed its own half still gets its answer, as long as that flows. */
static bool await_hang_up(const struct session *session)
{
    if (!fiber_wait(session->client.socket, POLLRDHUP, NO_DEADLINE))
        return false;
    uint64_t seen;
    do {
        seen = session->server.total_read;
        fiber_wait(-1, 0, fiber_deadline(HANG_UP_MS));
        if (errno == ECANCELED)
            return false;
    } while (seen != session->server.total_read);
    return true;
}

static void upload(void *argument)
{
    struct exchange *exchange = argument;
    struct session *session = exchange->session;
    const enum pump_result result =
        transfer_body(&(struct transfer){&session->client, exchange->request, &session->server,
                                         exchange->request->framing, &no_secrets, SESSION_IDLE_MS});
    exchange->is_uploaded = result == PUMP_ENDED;
    if (result == PUMP_CANNOT_READ && !exchange->is_answered && !session->refusal)
        session_refuse(session, HTTP_STATUS_BAD_REQUEST,
                       "the body of the request is malformed or has stalled");
    if (result == PUMP_CANNOT_READ || await_hang_up(session))
        stream_interrupt(&session->server);
}

static bool send_head(struct stream *stream, struct buffer *head)
{
    const bool is_sent = !head->has_failed && stream_write(stream, head->bytes, head->length);
    buffer_free(head);
    return is_sent;
}

static const struct scrub_table *table_of(const struct exchange *exchange)
{
    return exchange->is_guarded ? &exchange->session->proxy->secrets.table : &no_secrets;
}

static bool send_response_head(struct exchange *exchange, enum framing framing, bool keeps_alive)
{
    struct buffer head = {0};
    rewrite_response(&exchange->response, framing, keeps_alive, table_of(exchange), &head);
    return send_head(&exchange->session->client, &head);
}

static bool refuse_response(struct exchange *exchange, const char *fault)
{
    struct session *session = exchange->session;
    char host[DESTINATION_TEXT_SIZE];
    /* A server may close a kept connection just as a request sets out. Clients try again when they
     * see that for themselves, and would not after a 502. */
    const bool is_stale =
        exchange->read_before > 0 && session->server.total_read == exchange->read_before;
    if (session->refusal || is_stale || session->server.is_interrupted)
        return false;
    session_refuse(session, HTTP_STATUS_BAD_GATEWAY, "%s %s",
                   destination_format(&session->connected, 0, host), fault);
    report_notice(&session->proxy->reporter, "%s", session->explanation);
    return false;
}

/* Passes on interim responses, such as 100 Continue, and stops at the final one. */
static bool read_response_head(struct exchange *exchange)
{
    struct message *response = &exchange->response;
    while (transfer_head(&exchange->session->server, response, HTTP_RESPONSE, NO_DEADLINE)) {
        const unsigned status = response->parser.status_code;
        if (status >= HTTP_STATUS_OK || (response->is_websocket && exchange->request->is_websocket))
            return true;
        if (status < HTTP_STATUS_CONTINUE || status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            break;
        if (exchange->request->parser.http_minor > 0 &&
            !send_response_head(exchange, FRAMING_NONE, true))
            return false;
    }
    return refuse_response(exchange, "sent no valid HTTP/1 response");
}

static enum framing choose_framing(struct exchange *exchange)
{
    struct message *response = &exchange->response;
    const unsigned status = response->parser.status_code;
    if (exchange->request->parser.method == HTTP_HEAD || status == HTTP_STATUS_NO_CONTENT ||
        status == HTTP_STATUS_NOT_MODIFIED)
        response->stage = MESSAGE_COMPLETE;
    if (response->framing == FRAMING_LENGTH)
        return FRAMING_LENGTH;
    if (response->stage == MESSAGE_COMPLETE)
        return FRAMING_NONE;
    return exchange->request->parser.http_minor > 0 ? FRAMING_CHUNKED : FRAMING_UNTIL_CLOSE;
}

static bool download(struct exchange *exchange)
{
    struct session *session = exchange->session;
    const struct message *request = exchange->request;
    if (!read_response_head(exchange))
        return false;
    const enum framing framing = choose_framing(exchange);
    if (exchange->is_guarded && exchange->response.stage == MESSAGE_IN_BODY &&
        rewrite_is_encoded(&exchange->response))
        return refuse_response(exchange, "sent a compressed reply although asked not to; it could "
                                         "hide the secret, so it was withheld");
    exchange->keeps_alive =
        request->keeps_alive && request->parser.http_minor > 0 && exchange->is_uploaded;
    exchange->is_answered = true;
    return send_response_head(exchange, framing, exchange->keeps_alive) &&
           transfer_body(&(struct transfer){&session->server, &exchange->response, &session->client,
                                            framing, table_of(exchange), 0}) == PUMP_ENDED;
}

static bool converse(struct exchange *exchange, const struct route *route)
{
    struct session *session = exchange->session;
    struct buffer head = {0};
    rewrite_request(&session->proxy->secrets, route, exchange->request, &head);
    struct fiber *uploader =
        send_head(&session->server, &head) ? fiber_start(upload, exchange) : NULL;
    if (!uploader)
        return refuse_response(exchange, "could not be sent the request");
    const bool is_whole = download(exchange);
    const llhttp_status_t refusal = session->refusal;
    fiber_cancel(uploader);
    fiber_join(uploader);
    session->refusal = exchange->is_answered ? 0 : refusal;
    return is_whole;
}

/* A server that leaves a body unread takes it for the start of the next request. That would give
 * the plugin the choice of the Host header, and of the place, with which the next secret goes. */
static bool may_have_left_body(const struct exchange *exchange)
{
    const struct message *request = exchange->request;
    const llhttp_method_t method = request->parser.method;
    const bool has_body = request->framing == FRAMING_CHUNKED || request->content_length > 0;
    const bool takes_body = method == HTTP_POST || method == HTTP_PUT || method == HTTP_PATCH;
    return has_body &&
           (!takes_body || exchange->response.parser.status_code >= HTTP_STATUS_MULTIPLE_CHOICES);
}

bool exchange_run(struct session *session, const struct route *route, struct message *request)
{
    if (!upstream_connect(session, route))
        return false;
    struct exchange exchange = {
        .session = session,
        .request = request,
        .is_guarded = rewrite_is_guarded(&session->proxy->secrets, route),
        .read_before = session->server.total_read,
        .is_uploaded = request->stage == MESSAGE_COMPLETE,
    };
    const bool is_whole = converse(&exchange, route);
    const bool is_websocket = exchange.response.is_websocket;
    const bool is_server_kept = exchange.response.keeps_alive && !session->server.is_interrupted &&
                                !may_have_left_body(&exchange);
    message_free(&exchange.response);

    if (is_whole && is_websocket)
        tunnel_run_websocket(session, exchange.is_guarded);
    else if (is_whole && !exchange.keeps_alive)
        stream_linger(&session->client);
    else if (!is_whole && exchange.is_answered)
        stream_abort(&session->client);
    if (!is_server_kept)
        stream_close(&session->server);
    return is_whole && !is_websocket && exchange.keeps_alive;
}
