/* Removes secrets from the frames that a WebSocket server sends (RFC 6455). It has to parse the
 * frames, because a secret may span two fragments, and the end of a message must not be held
 * back. */
#pragma once

#include "jail/proxy/scrub.h"

#include <stdint.h>

/* Start with `struct websocket websocket = {.scrubber.table = table}`; end with scrub_free. */
struct websocket {
    struct scrubber scrubber;
    uint64_t remaining; /* of the current frame's payload */
    uint8_t opcode;     /* for the next frame that is passed on */
    bool is_final;      /* the current frame ends its message */
};

/* Adds frames to the output, and says how many bytes it used. It leaves less than 33 KiB unused.
 * Fails on frames that could hide a secret: masked ones, and those of an extension. */
bool websocket_scrub(struct websocket *websocket, const char *bytes, size_t length, size_t *used,
                     struct buffer *output);
