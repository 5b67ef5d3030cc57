/* One connection from the plugin, and the connection to a server that serves it. */
#pragma once

#include "jail/proxy/connection.h"
#include "jail/proxy/proxy.h"

enum {
    FLOW_HEAD_MS = 5000, /* for the head of a request or the greeting of TLS, once begun */
    FLOW_HANDSHAKE_MS = 15000,
    FLOW_IDLE_MS = 60000, /* between requests, and within the body of one */
};

enum flow_phase {
    FLOW_SERVING,
    FLOW_LOOKING_UP,
    FLOW_TUNNELLING,
};

struct flow {
    struct proxy *proxy;
    struct fiber *fiber;
    enum flow_phase phase;
    int64_t hung_up_at; /* when the client ended its side, or 0 */
    struct connection client;
    struct connection server;
    struct destination connected; /* where `server` leads */
    bool is_forwarded;            /* by way of the site's proxy, which reads each request */
    llhttp_status_t refusal;      /* what the client is to be told, or 0 */
    char explanation[1024];
};

/* Sets the refusal, and returns false for the caller to return in turn. */
bool flow_refuse(struct flow *flow, llhttp_status_t status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a denial by policy, which is also reported. */
bool flow_deny(struct flow *flow, const struct destination *destination, const char *reason,
               const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Denies `other`, which the client named inside a connection to `permitted`. */
bool flow_deny_forgery(struct flow *flow, const struct destination *permitted,
                       const struct destination *other);

/* Sends the refusal, as a TLS alert to a client that waits for a handshake, or else as HTTP. */
void flow_send_refusal(struct flow *flow, bool as_alert);

/* serve.c: what becomes of a connection from the plugin. Each function returns when it is over. */

/* The client speaks to a proxy: CONNECT, or requests with whole URLs. */
void serve_proxy_client(struct flow *flow);

/* The client believes that it has connected to the host itself. */
void serve_port_client(struct flow *flow);

/* upstream.c: the one place where the proxy connects to anything, and so where the policy is
 * applied. */

/* Denies a destination that the manifest does not list. */
bool upstream_check_listed(struct flow *flow, const struct destination *destination);

enum upstream_use {
    UPSTREAM_FOR_PLAIN_HTTP, /* requests that this proxy writes, with no TLS and no upgrade */
    UPSTREAM_FOR_ANY_BYTES,
};

/* Leaves flow->server ready for the route, or sets the flow's refusal. It keeps a connection
 * that already leads there. */
bool upstream_connect(struct flow *flow, const struct route *route, enum upstream_use use);

/* Refuses the flow because the site's proxy has answered with status 407. */
bool upstream_fail_login(struct flow *flow);

/* exchange.c: one request and its response, which flow at the same time. */

/* Takes a request whose head has been read. Says whether the client may send another; if not, the
 * flow's refusal is set when the client is still owed an answer. */
bool exchange_run(struct flow *flow, const struct route *route, struct http_message *request);

/* tunnel.c: joins a flow's client to its server, until both have finished or one fails. */

/* Changes no byte, but lets no TLS greeting through that names an unlisted host. */
void tunnel_run(struct flow *flow);

/* For a connection that has switched to WebSocket. */
void tunnel_run_websocket(struct flow *flow, bool may_carry_secret);
