/* A flow is one connection from the plugin (the client), together with the proxy's connection to
 * the server that the plugin asked for. Each flow runs in a fiber of its own. */
#pragma once

#include "jail/proxy/connection.h"
#include "jail/proxy/proxy.h"

enum {
    FLOW_HEAD_MS = 5000, /* for a request's head or a TLS ClientHello, from its first byte */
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
    bool is_forwarded;            /* `server` is the upstream proxy, without a CONNECT tunnel */
    llhttp_status_t refusal;      /* the HTTP status to refuse the client with, or 0 */
    char explanation[1024];
};

/* Stores the status and text for flow_send_refusal. Always returns false, so that a caller can
 * write `return flow_refuse(...)`. */
bool flow_refuse(struct flow *flow, llhttp_status_t status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Like flow_refuse, for a destination that the policy denies. It also logs the denial. */
bool flow_deny(struct flow *flow, const struct destination *destination, const char *reason,
               const char *format, ...) __attribute__((format(printf, 4, 5)));

/* Denies a client that connected to `permitted`, but then named the host `other` in its Host header
 * or TLS server name (domain fronting). */
bool flow_deny_forgery(struct flow *flow, const struct destination *permitted,
                       const struct destination *other);

/* Sends the refusal, as a TLS alert to a client that waits for a handshake, or else as HTTP. */
void flow_send_refusal(struct flow *flow, bool as_alert);

/* serve.c: reads what the plugin wants from a new connection. Both functions return when the
 * connection has ended. */

/* For a client that uses the proxy variables: it sends CONNECT, or requests with absolute URLs. */
void serve_proxy_client(struct flow *flow);

/* For a client that ignores the proxy variables, and connected to an address from names.h. */
void serve_port_client(struct flow *flow);

/* upstream.c: the one place where the proxy connects to anything, and so where the policy is
 * applied. */

/* Denies a destination that the manifest does not list. */
bool upstream_check_listed(struct flow *flow, const struct destination *destination);

enum upstream_use {
    UPSTREAM_FOR_PLAIN_HTTP, /* requests that this proxy writes, with no TLS and no upgrade */
    UPSTREAM_FOR_ANY_BYTES,
};

/* Connects flow->server to the route's destination, or sets the flow's refusal. It reuses an open
 * connection to the same destination. */
bool upstream_connect(struct flow *flow, const struct route *route, enum upstream_use use);

/* Refuses the flow because the upstream proxy wants a login, or rejects ours. */
bool upstream_fail_login(struct flow *flow);

/* exchange.c: relays one HTTP request and its response. The response may begin while the request's
 * body is still being sent. */

/* The request's head must have been read. Returns whether the client may send another request. If
 * the client got no response, the flow's refusal says what to send it. */
bool exchange_run(struct flow *flow, const struct route *route, struct http_message *request);

/* tunnel.c: copies bytes both ways between a flow's client and server, until both have closed or
 * one fails. */

/* Changes no byte, but refuses a TLS ClientHello whose server name the manifest does not list. */
void tunnel_run(struct flow *flow);

/* For a connection that has switched to WebSocket. */
void tunnel_run_websocket(struct flow *flow, bool may_carry_secret);
