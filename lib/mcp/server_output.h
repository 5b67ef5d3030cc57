/* The one rule for what a server writes on its stdout.
 *
 * Many servers print banners and logs there, and the official clients pass over every line that is
 * not a message. We do too, with one difference: a reply that is damaged fails its request, which
 * would otherwise wait for its timeout. No line ends the session. */
#pragma once

#include "lib/mcp/message.h"

enum rpc_output_kind {
    /* A checked message. An error without an ID says that the server could not parse a line; it
     * belongs to a request only if just one is open. */
    RPC_OUTPUT_MESSAGE,
    /* A log, or an answer to a notification. Pass over it. */
    RPC_OUTPUT_STRAY,
    /* Answer it with an error, under the message's ID. */
    RPC_OUTPUT_DAMAGED_REQUEST,
    /* Fail the request that has the message's ID. If none is open, the line is stray. */
    RPC_OUTPUT_DAMAGED_REPLY,
    /* Either a damaged reply, or a log that quotes the reply that is about to follow. Fail the
     * request if it is still open after RPC_DAMAGE_GRACE_MS. */
    RPC_OUTPUT_SUSPECT_REPLY,
    /* It may be the reply to any request. Fail all that are open, but for subscriptions. */
    RPC_OUTPUT_UNREADABLE,
};

/* The message lasts until the handler returns. For all kinds but the first, it has a cause. */
typedef void rpc_output_handler(enum rpc_output_kind kind, struct rpc_message *message,
                                void *context);

struct rpc_output_reader {
    size_t max_size; /* these two are as in struct rpc_read_options */
    unsigned parse_options;
    enum revision revision; /* of the session, once it is known; only 2025-03-26 has batches */
    rpc_output_handler *handler;
    void *context;
};

/* Calls the handler once for the line, or once for each item of a batch. */
void rpc_output_read(const struct rpc_output_reader *reader, const struct rpc_line *line);
