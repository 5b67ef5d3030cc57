/* One HTTP/1 message, parsed by llhttp. The proxy never forwards the original bytes, but writes
 * each message anew with framing of its own. This prevents request smuggling, in which a server
 * finds a request where the proxy saw none. */
#pragma once

#include "lib/base/buffer.h"

#include <llhttp.h>

enum {
    HTTP_MESSAGE_MAX_HEADERS = 128,
    HTTP_MESSAGE_MAX_REQUEST_HEAD = 32 * 1024,
    HTTP_MESSAGE_MAX_RESPONSE_HEAD = 64 * 1024,
};

enum http_message_stage {
    HTTP_MESSAGE_IN_HEAD,
    HTTP_MESSAGE_IN_BODY,
    HTTP_MESSAGE_COMPLETE,
    HTTP_MESSAGE_MALFORMED,
    HTTP_MESSAGE_OVERSIZED,
};

enum framing {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_UNTIL_CLOSE,
};

struct http_header {
    const char *name;
    const char *value;
};

/* Start with zeros. The fields from `target` on are valid once the head has been read. */
struct http_message {
    llhttp_t parser;
    enum http_message_stage stage;
    size_t head_length;
    struct buffer strings; /* the target or reason, then names and values, each with its NUL */
    struct buffer body;    /* the part that the last call to http_message_parse found */
    size_t header_count;
    bool is_past_url;

    const char *target; /* of a response: its reason phrase */
    struct http_header headers[HTTP_MESSAGE_MAX_HEADERS];
    enum framing framing;
    uint64_t content_length;
    bool keeps_alive;
    bool is_websocket; /* it asks for that upgrade, or grants it */
};

/* Forgets the previous message. The type is HTTP_REQUEST or HTTP_RESPONSE. */
void http_message_begin(struct http_message *message, llhttp_type_t type);

/* Returns how many bytes it used. It stops after the head and after the body. */
size_t http_message_parse(struct http_message *message, const char *bytes, size_t length);

/* The value of the first header of that name, or NULL. */
const char *http_message_header(const struct http_message *message, const char *name);
size_t http_message_count_headers(const struct http_message *message, const char *name);

void http_message_free(struct http_message *message);
