/* Turns one line from a plugin into a JSON-RPC message. */
#pragma once

#include "chatserver-shim/chatshim.h"

/* A parsed value costs many times its text, so the limit on bytes also limits their number. */
enum {
    SHIM_BYTES_PER_VALUE = 32
};

/* The message, or NULL with CHATSHIM_PROTOCOL. The line may be changed in place. `weight` is what
 * the message counts against `limit`: its size, or more if it has many small values. */
json_t *shim_message_parse(char *line, size_t size, size_t limit, size_t *weight,
                           struct chatshim_error *error);
