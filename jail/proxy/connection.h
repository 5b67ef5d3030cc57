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
    bool is_at_end; /* the peer has ended its side in good order */
    bool is_interrupted;
};

/* Takes over the socket, even when it fails. */
bool connection_open(struct connection *connection, int socket);

void connection_close(struct connection *connection);

/* Takes over the TLS state and completes its handshake, of which the unread bytes are the start. */
bool connection_secure(struct connection *connection, SSL *tls, int64_t deadline);

/* Adds to the unread bytes. Fails at the end of the input, on an error and at the deadline. */
bool connection_fill(struct connection *connection, int64_t deadline);

bool connection_write(struct connection *connection, const void *bytes, size_t length);

/* Tells the peer that nothing more follows. */
void connection_shut_down(struct connection *connection);

/* Finishes, then discards input for a moment: closing on unread input would send a reset, which
 * can destroy the last answer before the peer has read it. */
void connection_linger(struct connection *connection);

/* Asks the peer every second whether it is still there. If not, the socket gets an error. */
void connection_probe(struct connection *connection);

/* Makes another fiber's reads fail, now and from now on. */
void connection_interrupt(struct connection *connection);

/* Makes the close a reset, so that the peer cannot take a broken stream for a whole one. */
void connection_abort(struct connection *connection);

/* Whether the connection is open and the peer has neither spoken nor hung up. */
bool connection_is_quiet(const struct connection *connection);

static inline const char *connection_unread(const struct connection *connection)
{
    return connection->buffer + connection->start;
}

static inline size_t connection_unread_length(const struct connection *connection)
{
    return connection->end - connection->start;
}
