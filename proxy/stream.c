#include "proxy/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum {
    LINGER_MS = 1000,
    KEEPALIVE_SECONDS = 60,
};

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

bool stream_open(struct stream *stream, int socket)
{
    *stream = (struct stream){.socket = socket, .buffer = malloc(STREAM_BUFFER_SIZE)};
    if (!stream->buffer) {
        stream_close(stream);
        return false;
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    /* Tunnels and event streams may be idle for ever, so only this finds a peer that vanished. */
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    return true;
}

void stream_close(struct stream *stream)
{
    if (stream->tls)
        SSL_free(stream->tls);
    if (stream->socket >= 0)
        close(stream->socket);
    free(stream->buffer);
    *stream = (struct stream){.socket = -1};
}

/* After a TLS call that made no progress: waits, and says whether to call again. */
static bool await_tls(struct stream *stream, int result, int64_t deadline)
{
    switch (SSL_get_error(stream->tls, result)) {
    case SSL_ERROR_WANT_READ:
        return fiber_wait(stream->socket, POLLIN, deadline);
    case SSL_ERROR_WANT_WRITE:
        return fiber_wait(stream->socket, POLLOUT, deadline);
    case SSL_ERROR_ZERO_RETURN:
        stream->is_at_end = true;
        /* fall through */
    default:
        errno = EPROTO;
        return false;
    }
}

/* Lets OpenSSL read the unread bytes before those that are still in the socket. */
static bool attach_session(struct stream *stream)
{
    const long length = (long)stream_unread_length(stream);
    if (!SSL_set_fd(stream->tls, stream->socket))
        return false;
    if (length == 0)
        return true;
    BIO *reader = BIO_new(BIO_f_buffer());
    BIO *socket = SSL_get_rbio(stream->tls);
    if (!reader || BIO_set_buffer_read_data(reader, stream->buffer + stream->start, length) <= 0 ||
        !BIO_up_ref(socket)) {
        BIO_free(reader);
        return false;
    }
    SSL_set0_rbio(stream->tls, BIO_push(reader, socket));
    stream->start = stream->end;
    return true;
}

bool stream_secure(struct stream *stream, SSL *tls, int64_t deadline)
{
    stream->tls = tls;
    if (!tls || !attach_session(stream))
        return false;
    for (;;) {
        ERR_clear_error();
        const int result = SSL_do_handshake(tls);
        if (result == 1)
            return true;
        if (!await_tls(stream, result, deadline))
            return false;
    }
}

static ssize_t read_tls(struct stream *stream, char *room, size_t size, int64_t deadline)
{
    for (;;) {
        ERR_clear_error();
        const int result = SSL_read(stream->tls, room, (int)size);
        if (result > 0 || !await_tls(stream, result, deadline))
            return result;
    }
}

static ssize_t read_plain(struct stream *stream, char *room, size_t size, int64_t deadline)
{
    for (;;) {
        const ssize_t result = read(stream->socket, room, size);
        if (result == 0) {
            stream->is_at_end = true;
            errno = EPIPE;
        }
        if (result >= 0 || errno != EAGAIN || !fiber_wait(stream->socket, POLLIN, deadline))
            return result;
    }
}

bool stream_fill(struct stream *stream, int64_t deadline)
{
    memmove(stream->buffer, stream_unread(stream), stream_unread_length(stream));
    stream->end -= stream->start;
    stream->start = 0;
    const size_t size = STREAM_BUFFER_SIZE - stream->end;
    if (!fiber_share())
        return false;
    if (size == 0 || (deadline != NO_DEADLINE && deadline < fiber_deadline(0))) {
        errno = size == 0 ? EMSGSIZE : ETIMEDOUT;
        return false;
    }
    char *room = stream->buffer + stream->end;
    const ssize_t length = (stream->tls ? read_tls : read_plain)(stream, room, size, deadline);
    if (stream->is_interrupted)
        stream->is_at_end = false;
    if (length <= 0 || stream->is_interrupted)
        return false;
    stream->end += (size_t)length;
    stream->total_read += (size_t)length;
    return true;
}

static ssize_t write_tls(struct stream *stream, const char *bytes, size_t length)
{
    for (;;) {
        size_t written;
        ERR_clear_error();
        if (SSL_write_ex(stream->tls, bytes, length, &written))
            return (ssize_t)written;
        if (!await_tls(stream, 0, NO_DEADLINE))
            return -1;
    }
}

static ssize_t write_plain(struct stream *stream, const char *bytes, size_t length)
{
    for (;;) {
        const ssize_t result = write(stream->socket, bytes, length);
        if (result >= 0 || errno != EAGAIN || !fiber_wait(stream->socket, POLLOUT, NO_DEADLINE))
            return result;
    }
}

bool stream_write(struct stream *stream, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const char *rest = (const char *)bytes + done;
        const ssize_t result = (stream->tls ? write_tls : write_plain)(stream, rest, length - done);
        if (result < 0)
            return false;
        done += (size_t)result;
    }
    return true;
}

void stream_finish(struct stream *stream)
{
    if (stream->tls && SSL_is_init_finished(stream->tls)) {
        int result;
        do {
            ERR_clear_error();
            result = SSL_shutdown(stream->tls);
        } while (result < 0 && SSL_want_write(stream->tls) &&
                 await_tls(stream, result, NO_DEADLINE));
    }
    shutdown(stream->socket, SHUT_WR);
}

void stream_linger(struct stream *stream)
{
    stream_finish(stream);
    const int64_t deadline = fiber_deadline(LINGER_MS);
    while (read_plain(stream, stream->buffer, STREAM_BUFFER_SIZE, deadline) > 0 && fiber_share() &&
           fiber_deadline(0) < deadline)
        continue;
}

void stream_interrupt(struct stream *stream)
{
    stream->is_interrupted = true;
    shutdown(stream->socket, SHUT_RDWR);
}

void stream_abort(struct stream *stream)
{
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    setsockopt(stream->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

bool stream_is_quiet(const struct stream *stream)
{
    struct pollfd input = {.fd = stream->socket, .events = POLLIN};
    return stream->socket >= 0 && stream_unread_length(stream) == 0 &&
           !(stream->tls && SSL_has_pending(stream->tls)) && poll(&input, 1, 0) == 0;
}
