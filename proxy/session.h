/* One connection from the plugin, and the connection to a server that serves it. */
#pragma once

#include "proxy/proxy.h"
#include "proxy/stream.h"

enum {
    SESSION_MAX = 256,
    SESSION_HEAD_MS = 5000, /* for the head of a request or the greeting of TLS, once begun */
    SESSION_HANDSHAKE_MS = 15000,
    SESSION_IDLE_MS = 60000, /* between requests, and within the body of one */
};

struct session {
    struct proxy *proxy;
    struct stream client;
    struct stream server;
    struct destination connected; /* where `server` leads */
    llhttp_status_t refusal;      /* what the client is to be told, or 0 */
    char explanation[1024];
};

/* Sets the refusal, and returns false for the caller to return in turn. */
bool session_refuse(struct session *session, llhttp_status_t status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same for a denial by policy, which is also reported. */
bool session_deny(struct session *session, const struct destination *destination,
                  const char *reason, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Denies `other`, which the client named inside a connection to `permitted`. */
bool session_deny_forgery(struct session *session, const struct destination *permitted,
                          const struct destination *other);

/* Sends the refusal, as a TLS alert to a client that waits for a handshake, or else as HTTP. */
void session_send_refusal(struct session *session, bool as_alert);
