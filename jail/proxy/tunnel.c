#include "jail/proxy/flow.h"

#include "jail/proxy/hello.h"
#include "jail/proxy/transfer.h"

#include <errno.h>

struct tunnel {
    struct flow *flow;
    bool checks_client_hello;
    bool may_carry_secret;
    struct fiber *upload;
    struct fiber *download;
    bool is_broken;
};

/* One address often serves many sites, which it tells apart by the server name in the ClientHello.
 * So that name must be listed too, or the plugin could reach an unlisted site at a listed one's
 * address. */
static bool check_client_hello(struct flow *flow)
{
    struct connection *client = &flow->client;
    struct destination named = flow->connected;
    if (named.is_address)
        return true;
    if (connection_unread_length(client) == 0 && !connection_fill(client, NO_DEADLINE))
        return client->is_at_end;
    const int64_t deadline = fiber_deadline(FLOW_HEAD_MS);
    enum hello hello;
    do
        hello = tls_library()->read_hello(connection_unread(client),
                                          connection_unread_length(client), &named);
    while (hello == HELLO_INCOMPLETE && connection_fill(client, deadline));
    if (hello == HELLO_INCOMPLETE || hello == HELLO_MALFORMED)
        return flow_refuse(flow, HTTP_STATUS_BAD_REQUEST, "the TLS greeting is malformed");
    return egress_matches(&flow->proxy->egress.hosts, named.host, named.port) ||
           flow_deny_forgery(flow, &flow->connected, &named);
}

static void upload(void *argument)
{
    struct tunnel *tunnel = argument;
    struct flow *flow = tunnel->flow;
    const enum pump_result result = !tunnel->checks_client_hello || check_client_hello(flow)
                                        ? pump_bytes(&flow->client, &flow->server)
                                        : PUMP_CANNOT_READ;
    /* A server that has stopped reading may still be sending a response, so the download goes
     * on. */
    if (result == PUMP_CANNOT_WRITE) {
        /* The kernel reports a reset only once, so the download would take it for a clean close. */
        tunnel->is_broken |= errno == ECONNRESET;
        return;
    }
    if (result == PUMP_ENDED) {
        connection_shut_down(&flow->server);
        /* Wait until the download has ended too, or the client's socket reports an error. */
        fiber_wait(flow->client.socket, 0, NO_DEADLINE);
    } else {
        tunnel->is_broken = true;
    }
    if (tunnel->download)
        fiber_cancel(tunnel->download);
}

static void download(void *argument)
{
    struct tunnel *tunnel = argument;
    struct flow *flow = tunnel->flow;
    const enum pump_result result =
        tunnel->may_carry_secret
            ? pump_frames(&flow->server, &flow->client, &flow->proxy->substitutions.table)
            : pump_bytes(&flow->server, &flow->client);
    if (result == PUMP_ENDED && !tunnel->is_broken) {
        connection_shut_down(&flow->client);
    } else {
        tunnel->is_broken = true;
        fiber_cancel(tunnel->upload);
    }
}

static void run_tunnel(struct tunnel *tunnel)
{
    struct flow *flow = tunnel->flow;
    flow->phase = FLOW_TUNNELLING;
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
    if (flow->refusal)
        flow_send_refusal(flow, true);
    else if (tunnel->is_broken)
        connection_abort(&flow->client);
}

void tunnel_run(struct flow *flow)
{
    run_tunnel(&(struct tunnel){.flow = flow, .checks_client_hello = true});
}

void tunnel_run_websocket(struct flow *flow, bool may_carry_secret)
{
    run_tunnel(&(struct tunnel){.flow = flow, .may_carry_secret = may_carry_secret});
}
