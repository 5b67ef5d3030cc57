#include "jail/proxy/connection.h"

#include "jail/proxy/tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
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

bool connection_open(struct connection *connection, int socket)
{
    *connection = (struct connection){.socket = socket, .buffer = malloc(CONNECTION_BUFFER_SIZE)};
    if (!connection->buffer) {
        connection_close(connection);
        return false;
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    /* Tunnels and event streams have no idle timeout, so only keep-alive detects a vanished
     * peer. */
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_SECONDS);
    return true;
}

void connection_close(struct connection *connection)
{
    if (connection->tls)
        tls_library()->free(connection->tls);
    if (connection->socket >= 0)
        close(connection->socket);
    free(connection->buffer);
    *connection = (struct connection){.socket = -1};
}

/* After a TLS call that made no progress: waits, and says whether to call again. */
static bool await_tls(struct connection *connection, enum tls_progress progress, int64_t deadline)
{
    if (progress == TLS_WANTS_INPUT)
        return fiber_wait(connection->socket, POLLIN, deadline);
    if (progress == TLS_WANTS_ROOM)
        return fiber_wait(connection->socket, POLLOUT, deadline);
    connection->is_at_end |= progress == TLS_AT_END;
    errno = EPROTO;
    return false;
}

bool connection_secure(struct connection *connection, SSL *tls, int64_t deadline)
{
    connection->tls = tls;
    if (!tls || !tls_library()->attach(tls, connection->socket, connection_unread(connection),
                                       connection_unread_length(connection)))
        return false;
    connection->start = connection->end;
    for (;;) {
        const enum tls_progress progress = tls_library()->handshake(tls);
        if (progress == TLS_DONE)
            return true;
        if (!await_tls(connection, progress, deadline))
            break;
    }
    /* The caller will ask OpenSSL why the handshake failed, but other fibers may have overwritten
     * its error queue while we waited. One more call fills the queue for this connection. It also
     * reads the alert that a peer sends just before its reset when it rejects the certificate. */
    const int error = errno;
    if (error != EPROTO)
        tls_library()->handshake(tls);
    errno = error;
    return false;
}

static ssize_t read_tls(struct connection *connection, char *room, size_t size, int64_t deadline)
{
    for (;;) {
        size_t moved;
        const enum tls_progress progress = tls_library()->read(connection->tls, room, size, &moved);
        if (progress == TLS_DONE)
            return (ssize_t)moved;
        if (!await_tls(connection, progress, deadline))
            return -1;
    }
}

static ssize_t read_plain(struct connection *connection, char *room, size_t size, int64_t deadline)
{
    for (;;) {
        const ssize_t result = read(connection->socket, room, size);
        if (result == 0) {
            connection->is_at_end = true;
            errno = EPIPE;
        }
        if (result >= 0 || errno != EAGAIN || !fiber_wait(connection->socket, POLLIN, deadline))
            return result;
    }
}

bool connection_fill(struct connection *connection, int64_t deadline)
{
    memmove(connection->buffer, connection_unread(connection),
            connection_unread_length(connection));
    connection->end -= connection->start;
    connection->start = 0;
    const size_t size = CONNECTION_BUFFER_SIZE - connection->end;
    if (!fiber_yield())
        return false;
    if (size == 0 || (deadline != NO_DEADLINE && deadline < fiber_deadline(0))) {
        errno = size == 0 ? EMSGSIZE : ETIMEDOUT;
        return false;
    }
    char *room = connection->buffer + connection->end;
    const ssize_t length =
        (connection->tls ? read_tls : read_plain)(connection, room, size, deadline);
    if (connection->is_interrupted)
        connection->is_at_end = false;
    if (length <= 0 || connection->is_interrupted)
        return false;
    connection->end += (size_t)length;
    connection->total_read += (size_t)length;
    return true;
}

static ssize_t write_tls(struct connection *connection, const char *bytes, size_t length)
{
    for (;;) {
        size_t moved;
        errno = 0;
        const enum tls_progress progress =
            tls_library()->write(connection->tls, bytes, length, &moved);
        if (progress == TLS_DONE)
            return (ssize_t)moved;
        if (errno == ECONNRESET || !await_tls(connection, progress, NO_DEADLINE))
            return -1;
    }
}

static ssize_t write_plain(struct connection *connection, const char *bytes, size_t length)
{
    for (;;) {
        const ssize_t result = write(connection->socket, bytes, length);
        if (result >= 0 || errno != EAGAIN || !fiber_wait(connection->socket, POLLOUT, NO_DEADLINE))
            return result;
    }
}

bool connection_write(struct connection *connection, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        const char *rest = (const char *)bytes + done;
        const ssize_t result =
            (connection->tls ? write_tls : write_plain)(connection, rest, length - done);
        if (result < 0)
            return false;
        done += (size_t)result;
    }
    return true;
}

void connection_shut_down(struct connection *connection)
{
    while (connection->tls && tls_library()->shut_down(connection->tls) == TLS_WANTS_ROOM &&
           fiber_wait(connection->socket, POLLOUT, NO_DEADLINE))
        continue;
    shutdown(connection->socket, SHUT_WR);
}

void connection_linger(struct connection *connection)
{
    connection_shut_down(connection);
    const int64_t deadline = fiber_deadline(LINGER_MS);
    while (read_plain(connection, connection->buffer, CONNECTION_BUFFER_SIZE, deadline) > 0 &&
           fiber_yield() && fiber_deadline(0) < deadline)
        continue;
}

void connection_probe(struct connection *connection)
{
    set_option(connection->socket, IPPROTO_TCP, TCP_KEEPINTVL, 1);
    set_option(connection->socket, IPPROTO_TCP, TCP_KEEPIDLE, 1);
}

void connection_interrupt(struct connection *connection)
{
    connection->is_interrupted = true;
    shutdown(connection->socket, SHUT_RDWR);
}

void connection_abort(struct connection *connection)
{
    const struct linger at_once = {.l_onoff = 1, .l_linger = 0};
    setsockopt(connection->socket, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
}

bool connection_is_quiet(const struct connection *connection)
{
    struct pollfd input = {.fd = connection->socket, .events = POLLIN};
    return connection->socket >= 0 && connection_unread_length(connection) == 0 &&
           !(connection->tls && tls_library()->has_pending(connection->tls)) &&
           poll(&input, 1, 0) == 0;
}
