/* Turns lines into a queue of messages. Cancellations, and during a call pings and the replies to
 * its own requests, are handled at once. */
#include "plugins/sdk/sdk.h"

#include <errno.h>

enum {
    MESSAGE_OVERHEAD = 2048, /* what a parsed request takes beyond its text, about */
};

void sdk_queued_free(struct sdk_queued *queued)
{
    rpc_message_free(&queued->message);
    free(queued);
}

bool sdk_inbox_has_room(const struct sdk_session *session)
{
    return session->waiting_size < RPC_MAX_MESSAGE;
}

struct sdk_queued *sdk_inbox_pop(struct sdk_session *session)
{
    struct sdk_queued *queued = session->first;
    if (queued) {
        session->first = queued->next;
        session->waiting_size -= queued->size;
    }
    return queued;
}

/* Takes over the message, and leaves it empty. */
static void enqueue(struct sdk_session *session, struct rpc_message *message, size_t size)
{
    struct sdk_queued *queued = malloc(sizeof *queued);
    if (!queued) {
        sdk_disconnect(&session->connection, ENOMEM);
        return;
    }
    *queued = (struct sdk_queued){.message = *message, .size = size + MESSAGE_OVERHEAD};
    *message = (struct rpc_message){0};
    if (session->first)
        session->last->next = queued;
    else
        session->first = queued;
    session->last = queued;
    session->waiting_size += queued->size;
}

static void cancel_request(struct sdk_session *session, const json_t *id)
{
    for (struct mcp_call *call = LIST_FIRST(&session->calls); call; call = LIST_NEXT(call, link))
        if (json_equal(call->id, id))
            sdk_call_cancel(call);
    sdk_changes_cancel(session, id);
    for (struct sdk_queued *queued = session->first; queued; queued = queued->next)
        queued->is_cancelled |= json_equal(queued->message.id, id);
}

/* Replies to our own requests cannot wait in the queue, since the running call waits for them. */
static void deliver_replies(struct sdk_session *session, const struct rpc_message *message)
{
    sdk_server_requests_deliver_reply(session, message);
    for (size_t i = 0; i < json_array_size(message->tree); i++) {
        struct rpc_message item;
        rpc_message_check(json_array_get(message->tree, i), &item);
        sdk_server_requests_deliver_reply(session, &item);
        rpc_message_free(&item);
    }
}

static void dispatch_line(struct sdk_session *session, const struct rpc_line *line)
{
    const struct rpc_read_options options = {.max_size = session->connection.reader.limit,
                                             .has_no_value_limit = true};
    struct rpc_message message;
    rpc_message_read(line, &options, &message);
    deliver_replies(session, &message);

    enum rpc_method_id method = rpc_method_id(message.method);
    if (message.kind == RPC_NOTIFICATION && method == NOTIFY_CANCELLED) {
        cancel_request(session, json_object_get(message.params, "requestId"));
    } else if (method == METHOD_PING && !LIST_EMPTY(&session->calls)) {
        json_t *reply = sdk_answer(session, &message, -1);
        if (reply)
            sdk_send(&session->connection, reply);
    } else {
        enqueue(session, &message, message.tree ? line->length : 0);
    }
    rpc_message_free(&message);
}

void sdk_inbox_receive(struct sdk_session *session)
{
    sdk_read(session);
    for (struct rpc_line line; rpc_reader_take(&session->connection.reader, &line);)
        dispatch_line(session, &line);
}
