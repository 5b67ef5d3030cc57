/* A TCP connection, with TLS or without, on which one fiber may read while another writes. */
#pragma once

#include "jail/proxy/fiber.h"

#include <openssl/types.h>
#include <stddef.h>

enum {
    CONNECTION_BUFFER_SIZE = 64 * 1024
};

struct connection {
    int socket; /* non-blocking; -1 when closed */
    SSL *tls;   /* or NULL */
    char *buffer;
    size_t start; /* the unread bytes are those from start to end */
    size_t end;
    uint64_t total_read;
    bool is_at_end; /* the peer has closed its side cleanly */
    bool is_interrupted;
};

/* The connection owns the socket from now on. On failure the socket is closed. */
bool connection_open(struct connection *connection, int socket);

void connection_close(struct connection *connection);

/* Takes ownership of `tls` and runs its handshake. Bytes that are already buffered count as the
 * start of that handshake. */
bool connection_secure(struct connection *connection, SSL *tls, int64_t deadline);

/* Adds to the unread bytes. Fails at the end of the input, on an error and at the deadline. */
bool connection_fill(struct connection *connection, int64_t deadline);

bool connection_write(struct connection *connection, const void *bytes, size_t length);

/* Closes the sending side, with TLS's close_notify where there is TLS. Reading is still
 * possible. */
void connection_shut_down(struct connection *connection);

/* Closes the sending side, then discards input for up to a second. Closing a socket with unread
 * input sends a TCP reset, which can destroy our last response before the peer reads it. */
void connection_linger(struct connection *connection);

/* Sends a TCP keep-alive probe every second. If the peer is gone, the socket gets an error. */
void connection_probe(struct connection *connection);

/* Makes another fiber's reads fail, now and from now on. */
void connection_interrupt(struct connection *connection);

/* Makes connection_close send a TCP reset, so that the peer cannot mistake a truncated stream for a
 * complete one. */
void connection_abort(struct connection *connection);

/* Whether the connection can be reused: it is open, and the peer has sent neither data nor a
 * close. */
bool connection_is_quiet(const struct connection *connection);

static inline const char *connection_unread(const struct connection *connection)
{
    return connection->buffer + connection->start;
}

static inline size_t connection_unread_length(const struct connection *connection)
{
    return connection->end - connection->start;
}
