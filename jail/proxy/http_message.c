#include "jail/proxy/http_message.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Trailers come through the same callbacks as headers, and are dropped. */
static int on_string(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    if (message->stage != HTTP_MESSAGE_IN_HEAD)
        return HPE_OK;
    buffer_add(&message->strings, bytes, length);
    return memchr(bytes, '\0', length) ? -1 : HPE_OK;
}

static int on_string_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    struct buffer *strings = &message->strings;
    if (message->stage != HTTP_MESSAGE_IN_HEAD)
        return HPE_OK;
    while (strings->length > 0 && (strings->bytes[strings->length - 1] == ' ' ||
                                   strings->bytes[strings->length - 1] == '\t'))
        strings->length--;
    buffer_add(strings, "", 1);
    return strings->has_failed ? -1 : HPE_OK;
}

static int on_url_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    message->is_past_url = true;
    return on_string_complete(parser);
}

static int on_header_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    if (message->stage == HTTP_MESSAGE_IN_HEAD &&
        ++message->header_count > HTTP_MESSAGE_MAX_HEADERS) {
        message->stage = HTTP_MESSAGE_OVERSIZED;
        return -1;
    }
    return on_string_complete(parser);
}

static bool index_strings(struct http_message *message)
{
    const char *next = message->strings.bytes;
    message->target = next;
    for (size_t i = 0; i < message->header_count; i++) {
        message->headers[i].name = next += strlen(next) + 1;
        message->headers[i].value = next += strlen(next) + 1;
        if (*message->headers[i].name == '\0')
            return false;
    }
    return true;
}

static bool find_framing(struct http_message *message)
{
    const llhttp_t *parser = &message->parser;
    const char *coding = http_message_header(message, "Transfer-Encoding");
    if (coding) {
        message->framing = FRAMING_CHUNKED;
        return strcasecmp(coding, "chunked") == 0 && (parser->flags & F_CHUNKED) &&
               http_message_count_headers(message, "Transfer-Encoding") == 1;
    }
    message->content_length = parser->content_length;
    if (parser->flags & F_CONTENT_LENGTH)
        message->framing = FRAMING_LENGTH;
    else if (llhttp_message_needs_eof(parser))
        message->framing = FRAMING_UNTIL_CLOSE;
    return true;
}

static int on_head_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    if (parser->http_major != 1 || !index_strings(message) || !find_framing(message))
        return -1;
    const bool has_body = message->framing >= FRAMING_CHUNKED || message->content_length > 0;
    const char *protocol = http_message_header(message, "Upgrade");
    message->is_websocket =
        parser->upgrade && !has_body && protocol && strcasecmp(protocol, "websocket") == 0;
    message->keeps_alive = llhttp_should_keep_alive(parser);
    message->stage = has_body ? HTTP_MESSAGE_IN_BODY : HTTP_MESSAGE_COMPLETE;
    return HPE_PAUSED;
}

static int on_body(llhttp_t *parser, const char *bytes, size_t length)
{
    struct http_message *message = parser->data;
    buffer_add(&message->body, bytes, length);
    return message->body.has_failed ? -1 : HPE_OK;
}

static int on_message_complete(llhttp_t *parser)
{
    struct http_message *message = parser->data;
    message->stage = HTTP_MESSAGE_COMPLETE;
    return HPE_PAUSED;
}

void http_message_begin(struct http_message *message, llhttp_type_t type)
{
    static const llhttp_settings_t settings = {
        .on_url = on_string,
        .on_url_complete = on_url_complete,
        .on_status = on_string,
        .on_status_complete = on_string_complete,
        .on_header_field = on_string,
        .on_header_field_complete = on_string_complete,
        .on_header_value = on_string,
        .on_header_value_complete = on_header_complete,
        .on_headers_complete = on_head_complete,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    http_message_free(message);
    llhttp_init(&message->parser, type, &settings);
    message->parser.data = message;
}

/* curl and Go send a query's bytes beyond ASCII as they are, which llhttp refuses. So it is given
 * each of them percent-encoded. Shortens the length to what it has been given. */
static llhttp_errno_t parse_request_line(llhttp_t *parser, const char *bytes, size_t *length)
{
    size_t plain = 0;
    while (plain < *length && isascii(bytes[plain]))
        plain++;
    if (plain > 0 || *length == 0) {
        *length = plain;
        return llhttp_execute(parser, bytes, plain);
    }
    char escape[sizeof "%FF"];
    snprintf(escape, sizeof escape, "%%%02X", (unsigned char)bytes[0]);
    *length = 1;
    return llhttp_execute(parser, escape, strlen(escape)) == HPE_OK ? HPE_OK : HPE_INVALID_URL;
}

size_t http_message_parse(struct http_message *message, const char *bytes, size_t length)
{
    llhttp_t *parser = &message->parser;
    const size_t limit = parser->type == HTTP_REQUEST ? HTTP_MESSAGE_MAX_REQUEST_HEAD
                                                      : HTTP_MESSAGE_MAX_RESPONSE_HEAD;
    const bool was_in_head = message->stage == HTTP_MESSAGE_IN_HEAD;
    if (was_in_head && length > limit - message->head_length)
        length = limit - message->head_length;
    message->body.length = 0;

    const llhttp_errno_t result = parser->type == HTTP_REQUEST && !message->is_past_url
                                      ? parse_request_line(parser, bytes, &length)
                                      : llhttp_execute(parser, bytes, length);
    if (result == HPE_PAUSED) {
        length = (size_t)(llhttp_get_error_pos(parser) - bytes);
        llhttp_resume(parser);
    } else if (result != HPE_OK && message->stage != HTTP_MESSAGE_OVERSIZED) {
        message->stage = HTTP_MESSAGE_MALFORMED;
    }
    if (was_in_head)
        message->head_length += length;
    if (message->stage == HTTP_MESSAGE_IN_HEAD && message->head_length == limit)
        message->stage = HTTP_MESSAGE_OVERSIZED;
    return length;
}

const char *http_message_header(const struct http_message *message, const char *name)
{
    for (size_t i = 0; i < message->header_count; i++)
        if (strcasecmp(message->headers[i].name, name) == 0)
            return message->headers[i].value;
    return NULL;
}

size_t http_message_count_headers(const struct http_message *message, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < message->header_count; i++)
        count += strcasecmp(message->headers[i].name, name) == 0;
    return count;
}

void http_message_free(struct http_message *message)
{
    buffer_free(&message->strings);
    buffer_free(&message->body);
    memset(message, 0, sizeof *message);
}
