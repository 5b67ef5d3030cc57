/* Reads the head of a message from a stream, and passes its body on as it arrives. */
#pragma once

#include "proxy/message.h"
#include "proxy/pump.h"

/* On failure the message's stage tells a bad head from one that did not come. */
bool transfer_head(struct stream *from, struct message *message, llhttp_type_t type,
                   int64_t deadline);

struct transfer {
    struct stream *from;
    struct message *message;
    struct stream *to;
    enum framing framing; /* towards `to` */
    const struct scrub_table *table;
    int64_t idle_ms; /* or 0 to wait for ever */
};

enum pump_result transfer_body(const struct transfer *transfer);
