/* How a parsed value travels between the parser and its parent.
 *
 * Each value is a header of two 32-bit numbers: jansson's type and a count. A string's bytes follow
 * its header, and so do a number's eight bytes. An array's items follow it, and an object's keys
 * and values in turn. There are no escapes, separators or digits, so decoding only copies.
 *
 * The decoder gives only what some JSON text could have given too. So a child that was taken over
 * can tell its parent nothing that the author of the input could not have written there. */
#pragma once

#include "lib/base/buffer.h"

#include <jansson.h>

enum {
    TREE_MAX_VALUES = 4 << 20, /* keys count too */
    TREE_MAX_DEPTH = JSON_PARSER_MAX_DEPTH,
};

/* Fails only for lack of memory. */
bool tree_encode(struct buffer *encoded, const json_t *value);

/* NULL unless the bytes are exactly one value within the limits. Kept numbers (lib/mcp/json.h) are
 * refused unless the caller expects them. */
json_t *tree_decode(const char *bytes, size_t size, bool keeps_numbers);
