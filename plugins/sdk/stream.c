#include "plugins/sdk/stream.h"

#include "plugins/sdk/text.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 2048,
    LARGE_MESSAGE = 256 * 1024,
};

void mcp_stream_fail(struct mcp_stream *stream, int error)
{
    if (error != EPIPE && error != ECONNRESET)
        stream->error = error;
    stream->input_ended = true;
    stream->output_ended = true;
}

static bool may_retry(int descriptor, short events)
{
    if (errno == EAGAIN)
        (void)poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, -1);
    return errno == EAGAIN || errno == EINTR;
}

static void drop_taken_lines(struct mcp_stream *stream)
{
    if (stream->start == 0)
        return;
    memmove(stream->buffer, stream->buffer + stream->start, stream->end - stream->start);
    stream->end -= stream->start;
    stream->scanned -= stream->start;
    stream->start = 0;
}

/* The buffer holds at most the limit and a newline, so a full one with no newline is overlong. */
static bool make_room(struct mcp_stream *stream)
{
    drop_taken_lines(stream);
    if (stream->end > stream->line_limit) {
        stream->is_overlong = true;
        stream->end = stream->scanned = 0;
    }
    if (stream->end < stream->capacity)
        return true;
    size_t capacity = stream->capacity ? stream->capacity * 2 : FIRST_CAPACITY;
    if (capacity >= stream->line_limit)
        capacity = stream->line_limit + 1;
    char *buffer = realloc(stream->buffer, capacity);
    if (!buffer)
        return false;
    stream->buffer = buffer;
    stream->capacity = capacity;
    stream->was_large |= capacity > LARGE_MESSAGE;
    return true;
}

void mcp_stream_fill(struct mcp_stream *stream)
{
    if (!make_room(stream)) {
        mcp_stream_fail(stream, ENOMEM);
        return;
    }
    ssize_t count;
    do
        count = read(stream->input, stream->buffer + stream->end, stream->capacity - stream->end);
    while (count < 0 && may_retry(stream->input, POLLIN));
    if (count < 0)
        mcp_stream_fail(stream, errno);
    else if (count == 0)
        stream->input_ended = true;
    else
        stream->end += (size_t)count;
}

bool mcp_stream_take(struct mcp_stream *stream, struct mcp_line *line)
{
    if (!stream->buffer)
        return false;
    char *text = stream->buffer + stream->start;
    char *newline = memchr(stream->buffer + stream->scanned, '\n', stream->end - stream->scanned);
    bool lacks_only_newline =
        stream->input_ended && (stream->start < stream->end || stream->is_overlong);
    stream->scanned = newline ? (size_t)(newline - stream->buffer) + 1 : stream->end;
    if (!newline && !lacks_only_newline)
        return false;
    line->text = stream->is_overlong ? NULL : text;
    line->length = newline ? (size_t)(newline - text) : stream->end - stream->start;
    stream->start = stream->scanned;
    stream->is_overlong = false;
    return true;
}

static void write_all(struct mcp_stream *stream, const char *text, size_t size)
{
    while (size > 0 && !stream->output_ended) {
        ssize_t count = write(stream->output, text, size);
        if (count >= 0) {
            text += count;
            size -= (size_t)count;
        } else if (!may_retry(stream->output, POLLOUT)) {
            mcp_stream_fail(stream, errno);
        }
    }
}

void mcp_stream_send(struct mcp_stream *stream, json_t *message)
{
    char *text = mcp_dump(message);
    json_decref(message);
    if (!text) {
        mcp_stream_fail(stream, ENOMEM);
        return;
    }
    size_t length = strlen(text);
    text[length] = '\n';
    write_all(stream, text, length + 1);
    free(text);
    stream->was_large |= length > LARGE_MESSAGE;
}

void mcp_stream_shrink(struct mcp_stream *stream)
{
    if (!stream->was_large || stream->start < stream->end)
        return;
    free(stream->buffer);
    stream->buffer = NULL;
    stream->capacity = stream->start = stream->scanned = stream->end = 0;
    stream->was_large = false;
    malloc_trim(0);
}
