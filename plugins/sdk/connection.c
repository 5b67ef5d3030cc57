/* Bytes from the client, and messages to it. */
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <unistd.h>

enum {
    LARGE_MESSAGE = 256 * 1024
};

void sdk_disconnect(struct sdk_connection *connection, int error)
{
    if (error != EPIPE && error != ECONNRESET)
        connection->error = error;
    connection->input_ended = true;
    connection->output_ended = true;
}

static bool may_retry(int descriptor, short events)
{
    if (errno == EAGAIN)
        (void)poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, -1);
    return errno == EAGAIN || errno == EINTR;
}

void sdk_read(struct sdk_session *session)
{
    struct sdk_connection *connection = &session->connection;
    ssize_t count;
    pthread_mutex_unlock(&session->lock);
    do
        count = rpc_reader_fill(&connection->reader, connection->input);
    while (count < 0 && may_retry(connection->input, POLLIN));
    int error = errno;
    pthread_mutex_lock(&session->lock);
    if (count < 0)
        sdk_disconnect(connection, error);
    connection->input_ended |= count == 0;
    connection->was_large |= connection->reader.unread.length > LARGE_MESSAGE;
}

void sdk_send(struct sdk_connection *connection, json_t *message)
{
    struct buffer line = {0};
    if (!rpc_dump_line(&line, message))
        sdk_disconnect(connection, ENOMEM);
    json_decref(message);
    connection->was_large |= line.length > LARGE_MESSAGE;
    while (line.length > 0 && !connection->output_ended) {
        ssize_t count = write(connection->output, line.bytes, line.length);
        if (count >= 0)
            buffer_drop(&line, (size_t)count);
        else if (!may_retry(connection->output, POLLOUT))
            sdk_disconnect(connection, errno);
    }
    buffer_free(&line);
}

void sdk_trim_memory(struct sdk_connection *connection)
{
    if (!connection->was_large || connection->reader.unread.length > 0)
        return;
    connection->was_large = false;
    malloc_trim(0);
}
