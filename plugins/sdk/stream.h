/* Lines in and JSON out, on descriptors that may or may not block. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

struct mcp_stream {
    int input;
    int output;
    size_t line_limit;
    char *buffer;
    size_t capacity;
    size_t start;   /* of the next line */
    size_t scanned; /* no newline lies between start and here */
    size_t end;
    bool is_overlong; /* the head of the next line has been dropped */
    bool input_ended;
    bool output_ended;
    bool was_large; /* a message was large enough to leave the heap swollen */
    int error;      /* the errno of a failure other than the client's leaving */
};

struct mcp_line {
    char *text; /* valid until the next fill; NULL for a line over the limit */
    size_t length;
};

/* Reads once, and waits if there is nothing to read. */
void mcp_stream_fill(struct mcp_stream *stream);

/* Takes the next whole line that has been read, if there is one. */
bool mcp_stream_take(struct mcp_stream *stream, struct mcp_line *line);

/* Writes the message as one line, and steals the reference. NULL means that memory ran out. */
void mcp_stream_send(struct mcp_stream *stream, json_t *message);

/* Gives back the memory that large messages took. */
void mcp_stream_shrink(struct mcp_stream *stream);

/* Ends both directions for that errno. */
void mcp_stream_fail(struct mcp_stream *stream, int error);
