/* A TCP connection, with TLS or without, on which one fiber may read while another writes. */
#pragma once

#include "proxy/fiber.h"

#include <openssl/types.h>
#include <stddef.h>

enum {
    STREAM_BUFFER_SIZE = 64 * 1024
};

struct stream {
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
bool stream_open(struct stream *stream, int socket);

void stream_close(struct stream *stream);

/* Takes over the session and completes its handshake, of which the unread bytes are the start. */
bool stream_secure(struct stream *stream, SSL *tls, int64_t deadline);

/* Adds to the unread bytes. Fails at the end of the input, on an error and at the deadline. */
bool stream_fill(struct stream *stream, int64_t deadline);

bool stream_write(struct stream *stream, const void *bytes, size_t length);

/* Tells the peer that nothing more follows. */
void stream_finish(struct stream *stream);

/* Finishes, then discards input for a moment: closing on unread input would send a reset, which
 * can destroy the last answer before the peer has read it. */
void stream_linger(struct stream *stream);

/* Makes another fiber's reads fail, now and from now on. */
void stream_interrupt(struct stream *stream);

/* Makes the close a reset, so that the peer cannot take a broken stream for a whole one. */
void stream_abort(struct stream *stream);

/* Whether the stream is open and the peer has neither spoken nor hung up. */
bool stream_is_quiet(const struct stream *stream);

static inline const char *stream_unread(const struct stream *stream)
{
    return stream->buffer + stream->start;
}

static inline size_t stream_unread_length(const struct stream *stream)
{
    return stream->end - stream->start;
}
