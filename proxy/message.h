/* One HTTP/1 message, as llhttp reads it. Nothing of its framing is ever passed on: the proxy
 * writes each message anew, so a server cannot see a request where the proxy saw none. */
#pragma once

#include "base/buffer.h"

#include <llhttp.h>

enum {
    MESSAGE_MAX_HEADERS = 128,
    MESSAGE_MAX_REQUEST_HEAD = 32 * 1024,
    MESSAGE_MAX_RESPONSE_HEAD = 64 * 1024,
};

enum message_stage {
    MESSAGE_IN_HEAD,
    MESSAGE_IN_BODY,
    MESSAGE_COMPLETE,
    MESSAGE_MALFORMED,
    MESSAGE_OVERSIZED,
};

enum framing {
    FRAMING_NONE,
    FRAMING_LENGTH,
    FRAMING_CHUNKED,
    FRAMING_UNTIL_CLOSE,
};

struct header {
    const char *name;
    const char *value;
};

/* Start with zeros. The fields from `target` on are valid once the head has been read. */
struct message {
    llhttp_t parser;
    enum message_stage stage;
    size_t head_length;
    struct buffer strings; /* the target or reason, then names and values, each with its NUL */
    struct buffer body;    /* the part that the last call to message_parse found */
    size_t header_count;
    bool is_past_url;

    const char *target; /* of a response: its reason phrase */
    struct header headers[MESSAGE_MAX_HEADERS];
    enum framing framing;
    uint64_t content_length;
    bool keeps_alive;
    bool is_websocket; /* it asks for that upgrade, or grants it */
};

/* Forgets the previous message. The type is HTTP_REQUEST or HTTP_RESPONSE. */
void message_begin(struct message *message, llhttp_type_t type);

/* Returns how many bytes it used. It stops after the head and after the body. */
size_t message_parse(struct message *message, const char *bytes, size_t length);

/* The value of the first header of that name, or NULL. */
const char *message_header(const struct message *message, const char *name);
size_t message_count_headers(const struct message *message, const char *name);

void message_free(struct message *message);
