#include "admin/parser/parser.h"

#include "admin/parser/tree.h"
#include "lib/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

static bool send_all(int channel, const char *bytes, size_t size)
{
    while (size > 0) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(channel, bytes, size, MSG_NOSIGNAL));

        if (sent < 0)
            return false;
        bytes += sent;
        size -= (size_t)sent;
    }
    return true;
}

bool message_send(int channel, uint32_t kind, const void *bytes, size_t size)
{
    const uint32_t header[] = {kind, (uint32_t)size};

    errno = EMSGSIZE;
    return size <= PARSER_MAX_MESSAGE && send_all(channel, (const char *)header, sizeof header) &&
           send_all(channel, bytes, size);
}

bool message_send_text(int channel, uint32_t kind, const char *text)
{
    return message_send(channel, kind, text, strlen(text));
}

bool message_send_tree(int channel, uint32_t kind, const json_t *value)
{
    struct buffer encoded = {0};
    bool is_sent =
        tree_encode(&encoded, value) && message_send(channel, kind, encoded.bytes, encoded.length);

    buffer_free(&encoded);
    return is_sent;
}

static bool receive_all(int channel, int64_t deadline_ms, char *bytes, size_t size)
{
    while (size > 0) {
        struct pollfd readable = {.fd = channel, .events = POLLIN};
        int64_t left_ms = deadline_ms - clock_now_ms();

        errno = ETIMEDOUT;
        if (left_ms <= 0)
            return false;
        if (poll(&readable, 1, (int)MIN(left_ms, INT_MAX)) <= 0)
            continue;

        ssize_t count = TEMP_FAILURE_RETRY(recv(channel, bytes, size, MSG_DONTWAIT));

        if (count == 0)
            errno = EPIPE;
        if (count <= 0)
            return false;
        bytes += count;
        size -= (size_t)count;
    }
    return true;
}

bool message_receive(int channel, int64_t deadline_ms, struct message *message)
{
    uint32_t header[2];

    *message = (struct message){0};
    if (!receive_all(channel, deadline_ms, (char *)header, sizeof header))
        return false;
    errno = EMSGSIZE;
    if (header[1] > PARSER_MAX_MESSAGE)
        return false;
    *message = (struct message){header[0], header[1], calloc(1, (size_t)header[1] + 1)};
    if (message->bytes != NULL && receive_all(channel, deadline_ms, message->bytes, message->size))
        return true;
    message_free(message);
    return false;
}

void message_free(struct message *message)
{
    free(message->bytes);
    message->bytes = NULL;
}
