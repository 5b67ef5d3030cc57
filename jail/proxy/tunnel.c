#include "jail/proxy/circuit.h"

#include "jail/proxy/hello.h"
#include "jail/proxy/transfer.h"

#include <errno.h>

struct tunnel {
    struct circuit *circuit;
    bool checks_greeting;
    bool is_guarded;
    struct fiber *upload;
    struct fiber *download;
    bool is_broken;
};

/* One address often serves many sites, and tells them apart by the name in the greeting. */
static bool check_greeting(struct circuit *circuit)
{
    struct connection *client = &circuit->client;
    struct destination named = circuit->connected;
    if (named.is_address)
        return true;
    if (connection_unread_length(client) == 0 && !connection_fill(client, NO_DEADLINE))
        return client->is_at_end;
    const int64_t deadline = fiber_deadline(CIRCUIT_HEAD_MS);
    enum hello hello;
    do
        hello = tls_library()->read_hello(connection_unread(client),
                                          connection_unread_length(client), &named);
    while (hello == HELLO_INCOMPLETE && connection_fill(client, deadline));
    if (hello == HELLO_INCOMPLETE || hello == HELLO_MALFORMED)
        return circuit_refuse(circuit, HTTP_STATUS_BAD_REQUEST, "the TLS greeting is malformed");
    return egress_matches(&circuit->proxy->egress.hosts, named.host, named.port) ||
           circuit_deny_forgery(circuit, &circuit->connected, &named);
}

static void upload(void *argument)
{
    struct tunnel *tunnel = argument;
    struct circuit *circuit = tunnel->circuit;
    const enum pump_result result = !tunnel->checks_greeting || check_greeting(circuit)
                                        ? pump_bytes(&circuit->client, &circuit->server)
                                        : PUMP_CANNOT_READ;
    /* A server that has stopped listening may still have an answer under way. */
    if (result == PUMP_CANNOT_WRITE) {
        /* The kernel tells of a reset only once, so the download will see an ordinary end. */
        tunnel->is_broken |= errno == ECONNRESET;
        return;
    }
    if (result == PUMP_ENDED) {
        connection_finish(&circuit->server);
        /* Until the download has ended too, or the client is found to be gone. */
        fiber_wait(circuit->client.socket, 0, NO_DEADLINE);
    } else {
        tunnel->is_broken = true;
    }
    if (tunnel->download)
        fiber_cancel(tunnel->download);
}

static void download(void *argument)
{
    struct tunnel *tunnel = argument;
    struct circuit *circuit = tunnel->circuit;
    const enum pump_result result =
        tunnel->is_guarded
            ? pump_frames(&circuit->server, &circuit->client, &circuit->proxy->substitutions.table)
            : pump_bytes(&circuit->server, &circuit->client);
    if (result == PUMP_ENDED && !tunnel->is_broken) {
        connection_finish(&circuit->client);
    } else {
        tunnel->is_broken = true;
        fiber_cancel(tunnel->upload);
    }
}

static void run(struct tunnel *tunnel)
{
    struct circuit *circuit = tunnel->circuit;
    circuit->phase = CIRCUIT_TUNNELLING;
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
    if (circuit->refusal)
        circuit_send_refusal(circuit, true);
    else if (tunnel->is_broken)
        connection_abort(&circuit->client);
}

void tunnel_run(struct circuit *circuit)
{
    run(&(struct tunnel){.circuit = circuit, .checks_greeting = true});
}

void tunnel_run_websocket(struct circuit *circuit, bool is_guarded)
{
    run(&(struct tunnel){.circuit = circuit, .is_guarded = is_guarded});
}
