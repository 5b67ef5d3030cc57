#include "jail/proxy/transfer.h"

static void parse_unread(struct connection *from, struct http_message *message)
{
    from->start +=
        http_message_parse(message, connection_unread(from), connection_unread_length(from));
}

bool transfer_head(struct connection *from, struct http_message *message, llhttp_type_t type,
                   int64_t deadline)
{
    http_message_begin(message, type);
    while (message->stage == HTTP_MESSAGE_IN_HEAD &&
           (connection_unread_length(from) > 0 || connection_fill(from, deadline)))
        parse_unread(from, message);
    return message->stage == HTTP_MESSAGE_IN_BODY || message->stage == HTTP_MESSAGE_COMPLETE;
}

static bool read_piece(const struct transfer *transfer)
{
    struct http_message *message = transfer->message;
    const int64_t deadline = transfer->idle_ms ? fiber_deadline(transfer->idle_ms) : NO_DEADLINE;
    if (connection_unread_length(transfer->from) > 0 || connection_fill(transfer->from, deadline)) {
        parse_unread(transfer->from, message);
    } else if (transfer->from->is_at_end && message->framing == FRAMING_UNTIL_CLOSE) {
        message->body.length = 0;
        message->stage = HTTP_MESSAGE_COMPLETE;
    } else {
        return false;
    }
    return message->stage == HTTP_MESSAGE_IN_BODY || message->stage == HTTP_MESSAGE_COMPLETE;
}

static bool write_piece(const struct transfer *transfer, struct scrubber *scrubber,
                        struct buffer *chunk)
{
    const bool is_last = transfer->message->stage == HTTP_MESSAGE_COMPLETE;
    const char *bytes = transfer->message->body.bytes;
    size_t length = transfer->message->body.length;
    if (!scrub(scrubber, &bytes, &length, is_last))
        return false;
    if (transfer->framing != FRAMING_CHUNKED)
        return connection_write(transfer->to, bytes, length);
    chunk->length = 0;
    if (length > 0) {
        buffer_add_format(chunk, "%zx\r\n", length);
        buffer_add(chunk, bytes, length);
        buffer_add_string(chunk, "\r\n");
    }
    if (is_last)
        buffer_add_string(chunk, "0\r\n\r\n");
    return !chunk->has_failed && connection_write(transfer->to, chunk->bytes, chunk->length);
}

enum pump_result transfer_body(const struct transfer *transfer)
{
    struct scrubber scrubber = {.table = transfer->table};
    struct buffer chunk = {0};
    enum pump_result result = PUMP_ENDED;
    while (result == PUMP_ENDED && transfer->message->stage == HTTP_MESSAGE_IN_BODY) {
        if (!read_piece(transfer))
            result = PUMP_CANNOT_READ;
        else if (!write_piece(transfer, &scrubber, &chunk))
            result = PUMP_CANNOT_WRITE;
    }
    scrub_free(&scrubber);
    buffer_free(&chunk);
    return result;
}
