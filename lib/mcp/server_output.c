#include "lib/mcp/server_output.h"

static enum rpc_output_kind classify_checked(struct rpc_message *message)
{
    const json_t *code = json_object_get(json_object_get(message->tree, "error"), "code");

    /* Some servers print each line that they read. Were we to answer, they would print that answer
     * too, and it would pass for their reply. Our own requests have numbers as their IDs. */
    bool may_be_echo = message->id == NULL || rpc_request_number(message->id) != 0;

    if (may_be_echo && message->method != NULL &&
        !rpc_method_has(message->method, RPC_FROM_SERVER)) {
        rpc_message_refuse(message, RPC_FAULT_SHAPE, "only a client sends %s",
                           message->method->name);
        return RPC_OUTPUT_STRAY;
    }
    /* Simple servers answer `notifications/initialized` with "method not found", and no ID. */
    if (!message->has_method && message->id == NULL && rpc_number(code) != RPC_PARSE_ERROR) {
        rpc_message_refuse(message, RPC_FAULT_SHAPE, "it is a reply without an ID");
        return RPC_OUTPUT_STRAY;
    }
    return RPC_OUTPUT_MESSAGE;
}

/* A structured log may have "id" and "result" too, but has more, or a result that is no object. */
static bool is_reply_without_version(const json_t *tree)
{
    return json_object_size(tree) == 2 && (json_is_object(json_object_get(tree, "result")) ||
                                           json_is_object(json_object_get(tree, "error")));
}

static enum rpc_output_kind classify_faulty_tree(const struct rpc_message *message)
{
    if (message->id == NULL)
        return RPC_OUTPUT_STRAY;
    if (json_object_get(message->tree, "jsonrpc") == NULL)
        return is_reply_without_version(message->tree) ? RPC_OUTPUT_SUSPECT_REPLY
                                                       : RPC_OUTPUT_STRAY;

    /* A reply may wrongly repeat its request's method, or have an empty one. */
    bool is_reply =
        !message->has_method ||
        (message->has_outcome && !rpc_method_has(rpc_method_of(message->tree), RPC_FROM_SERVER));

    return is_reply ? RPC_OUTPUT_DAMAGED_REPLY : RPC_OUTPUT_DAMAGED_REQUEST;
}

static enum rpc_output_kind classify_unparsed(const struct rpc_message *message)
{
    bool is_past_limit = message->fault != RPC_FAULT_NOT_JSON;
    bool begins_as_reply = message->starts_line && message->has_outcome;

    if (message->has_method)
        return message->starts_line && message->id != NULL ? RPC_OUTPUT_DAMAGED_REQUEST
                                                           : RPC_OUTPUT_STRAY;
    if (message->id == NULL)
        return is_past_limit || begins_as_reply ? RPC_OUTPUT_UNREADABLE : RPC_OUTPUT_STRAY;
    if (begins_as_reply)
        return RPC_OUTPUT_DAMAGED_REPLY;
    /* A log that quotes just the start of a request shows an ID too, but no result or error. */
    return message->has_prefix && !message->has_outcome ? RPC_OUTPUT_STRAY
                                                        : RPC_OUTPUT_SUSPECT_REPLY;
}

static enum rpc_output_kind classify_tree(struct rpc_message *message)
{
    return message->fault == RPC_FAULT_NONE ? classify_checked(message)
                                            : classify_faulty_tree(message);
}

static void read_batch(const struct rpc_output_reader *reader, const struct rpc_message *batch)
{
    for (size_t i = 0; i < json_array_size(batch->tree); i++) {
        struct rpc_message item;

        if (rpc_message_check(json_array_get(batch->tree, i), &item) &&
            reader->revision != REVISION_2025_03_26)
            rpc_message_refuse(&item, RPC_FAULT_BATCH,
                               "the plugin sent a batch, which only revision 2025-03-26 allows");
        if (batch->fault == RPC_FAULT_REPEATED_KEY)
            rpc_message_refuse(&item, batch->fault, "%s", batch->cause);
        item.weight = batch->weight;
        reader->handler(classify_tree(&item), &item, reader->context);
        rpc_message_free(&item);
    }
}

/* Any other array is a log. */
static bool is_batch(const struct rpc_message *message)
{
    for (size_t i = 0; i < json_array_size(message->tree); i++)
        if (json_object_get(json_array_get(message->tree, i), "jsonrpc") == NULL)
            return false;
    return json_array_size(message->tree) > 0;
}

/* An answer must bear the very ID of the server's request, whatever becomes of other numbers. */
static void restore_exact_id(const struct rpc_line *line, struct rpc_message *message)
{
    if (message->kind != RPC_REQUEST || !json_is_real(message->id))
        return;

    json_t *exact = rpc_parse(line->text, line->length, RPC_MEND | RPC_KEEP_NUMBERS, NULL);

    if (json_object_set(message->tree, "id", json_object_get(exact, "id")) == 0) {
        json_decref(message->id);
        message->id = json_incref(json_object_get(exact, "id"));
    }
    json_decref(exact);
}

void rpc_output_read(const struct rpc_output_reader *reader, const struct rpc_line *line)
{
    const struct rpc_read_options options = {
        .max_size = reader->max_size,
        .parse_options = reader->parse_options,
        .allows_deep_repeats = true,
    };
    struct rpc_message message;

    rpc_message_read(line, &options, &message);
    restore_exact_id(line, &message);
    if (is_batch(&message))
        read_batch(reader, &message);
    else if (message.tree == NULL)
        reader->handler(classify_unparsed(&message), &message, reader->context);
    else
        reader->handler(classify_tree(&message), &message, reader->context);
    rpc_message_free(&message);
}
