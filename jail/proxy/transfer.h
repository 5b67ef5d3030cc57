/* Passes on what arrives on one connection to another. */
#pragma once

#include "jail/proxy/connection.h"
#include "jail/proxy/http_message.h"
#include "jail/proxy/scrub.h"

/* pump.c: moves all that one connection gives to another. */

enum pump_result {
    PUMP_ENDED,
    PUMP_CANNOT_READ,
    PUMP_CANNOT_WRITE,
};

enum pump_result pump_bytes(struct connection *from, struct connection *to);

/* For what a WebSocket server sends. */
enum pump_result pump_frames(struct connection *from, struct connection *to,
                             const struct scrub_table *table);

/* transfer.c: reads the head of a message from a connection, and passes its body on as it arrives.
 */

/* On failure the message's stage tells a bad head from one that did not come. */
bool transfer_head(struct connection *from, struct http_message *message, llhttp_type_t type,
                   int64_t deadline);

struct transfer {
    struct connection *from;
    struct http_message *message;
    struct connection *to;
    enum framing framing; /* towards `to` */
    const struct scrub_table *table;
    int64_t idle_ms; /* or 0 to wait for ever */
};

enum pump_result transfer_body(const struct transfer *transfer);
