/* The server's loop. Requests are answered one at a time, in the order of their arrival. */
#include "plugins/sdk/sdk.h"

#include <errno.h>

/* Only revision 2025-03-26 has batches. */
static json_t *answer_batch(struct sdk_session *session, const json_t *batch)
{
    json_t *replies = json_array();
    for (size_t i = 0; i < json_array_size(batch); i++) {
        json_t *reply = sdk_answer(session, json_array_get(batch, i));
        if (reply)
            replies = sdk_appended(replies, reply);
    }
    if (!replies)
        sdk_disconnect(&session->connection, ENOMEM);
    if (json_array_size(replies) > 0)
        return replies;
    json_decref(replies);
    return NULL;
}

static void answer_queued(struct sdk_session *session, const struct sdk_queued *queued)
{
    json_t *reply;
    if (queued->error)
        reply = sdk_error_reply(session, json_object_get(queued->message, "id"), queued->error);
    else if (session->handshake == REVISION_2025_03_26 && json_array_size(queued->message) > 0)
        reply = answer_batch(session, queued->message);
    else
        reply = sdk_answer(session, queued->message);
    if (reply)
        sdk_send(&session->connection, reply);
}

bool mcp_serve_on(const struct mcp_server *server, int input, int output)
{
    size_t limit = server->line_limit ? server->line_limit : MCP_DEFAULT_LINE_LIMIT;
    struct sdk_session session = {
        .server = server,
        .connection = {.input = input, .output = output, .reader = {.limit = limit}},
        .handshake = REVISION_LAST_LEGACY,
    };
    while (session.first || !session.connection.input_ended) {
        struct sdk_queued *queued = sdk_inbox_take(&session);
        if (!queued) {
            sdk_trim_memory(&session.connection);
            sdk_inbox_receive(&session);
            continue;
        }
        if (queued->message && !session.connection.output_ended)
            answer_queued(&session, queued);
        sdk_queued_free(queued);
    }
    rpc_reader_free(&session.connection.reader);
    errno = session.connection.error;
    return session.connection.error == 0;
}
