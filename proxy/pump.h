/* Moves all that one stream gives to another. */
#pragma once

#include "proxy/scrub.h"
#include "proxy/stream.h"

enum pump_result {
    PUMP_ENDED,
    PUMP_CANNOT_READ,
    PUMP_CANNOT_WRITE,
};

enum pump_result pump_bytes(struct stream *from, struct stream *to);

/* For what a WebSocket server sends. */
enum pump_result pump_frames(struct stream *from, struct stream *to,
                             const struct scrub_table *table);
