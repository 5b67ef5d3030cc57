#include "proxy/tunnel.h"

#include "proxy/hello.h"
#include "proxy/pump.h"

struct tunnel {
    struct session *session;
    bool checks_greeting;
    bool is_guarded;
    struct fiber *upload;
    struct fiber *download;
    bool is_broken;
};

/* One address often serves many sites, and tells them apart by the name in the greeting. */
static bool check_greeting(struct session *session)
{
    struct stream *client = &session->client;
    struct destination named = session->connected;
    if (named.is_address)
        return true;
    if (stream_unread_length(client) == 0 && !stream_fill(client, NO_DEADLINE))
        return client->is_at_end;
    const int64_t deadline = fiber_deadline(SESSION_HEAD_MS);
    enum hello hello;
    do
        hello = hello_read(stream_unread(client), stream_unread_length(client), &named);
    while (hello == HELLO_INCOMPLETE && stream_fill(client, deadline));
    if (hello == HELLO_INCOMPLETE || hello == HELLO_MALFORMED)
        return session_refuse(session, HTTP_STATUS_BAD_REQUEST, "the TLS greeting is malformed");
    return egress_matches(&session->proxy->egress.hosts, named.host, named.port) ||
           session_deny_forgery(session, &session->connected, &named);
}

static void upload(void *argument)
{
    struct tunnel *tunnel = argument;
    struct session *session = tunnel->session;
    const enum pump_result result = !tunnel->checks_greeting || check_greeting(session)
                                        ? pump_bytes(&session->client, &session->server)
                                        : PUMP_CANNOT_READ;
    /* A server that has stopped listening may still have an answer under way. */
    if (result == PUMP_CANNOT_WRITE)
        return;
    if (result == PUMP_ENDED) {
        stream_finish(&session->server);
        /* Until the download has ended too, or the client is found to be gone. */
        fiber_wait(session->client.socket, 0, NO_DEADLINE);
    } else {
        tunnel->is_broken = true;
    }
    if (tunnel->download)
        fiber_cancel(tunnel->download);
}

static void download(void *argument)
{
    struct tunnel *tunnel = argument;
    struct session *session = tunnel->session;
    const enum pump_result result =
        tunnel->is_guarded
            ? pump_frames(&session->server, &session->client, &session->proxy->secrets.table)
            : pump_bytes(&session->server, &session->client);
    if (result == PUMP_ENDED) {
        stream_finish(&session->client);
    } else {
        tunnel->is_broken = true;
        fiber_cancel(tunnel->upload);
    }
}

static void run(struct tunnel *tunnel)
{
    struct session *session = tunnel->session;
    tunnel->upload = fiber_start(upload, tunnel);
    if (!tunnel->upload)
        return;
    tunnel->download = fiber_start(download, tunnel);
    if (tunnel->download)
        fiber_join(tunnel->download);
    else
        fiber_cancel(tunnel->upload);
    tunnel->download = NULL;
    fiber_join(tunnel->upload);
    if (session->refusal)
        session_send_refusal(session, true);
    else if (tunnel->is_broken)
        stream_abort(&session->client);
}

void tunnel_run(struct session *session)
{
    run(&(struct tunnel){.session = session, .checks_greeting = true});
}

void tunnel_run_websocket(struct session *session, bool is_guarded)
{
    run(&(struct tunnel){.session = session, .is_guarded = is_guarded});
}
