/* The server's loop. Requests are answered one at a time, in the order of their arrival. */
#include "plugins/sdk/session.h"

#include <errno.h>
#include <stdint.h>

/* Only revision 2025-03-26 has batches. */
static json_t *answer_batch(struct session *session, const json_t *batch)
{
    json_t *replies = json_array();
    for (size_t i = 0; i < json_array_size(batch); i++) {
        json_t *reply = mcp_answer(session, json_array_get(batch, i));
        if (reply)
            replies = mcp_appended(replies, reply);
    }
    if (!replies)
        mcp_stream_fail(&session->stream, ENOMEM);
    if (json_array_size(replies) > 0)
        return replies;
    json_decref(replies);
    return NULL;
}

static void answer_letter(struct session *session, const struct letter *letter)
{
    json_t *reply;
    if (letter->error)
        reply = mcp_error_reply(session, json_object_get(letter->message, "id"), letter->error);
    else if (session->handshake == REVISION_2025_03_26 && json_array_size(letter->message) > 0)
        reply = answer_batch(session, letter->message);
    else
        reply = mcp_answer(session, letter->message);
    if (reply)
        mcp_stream_send(&session->stream, reply);
}

bool mcp_serve_on(const struct mcp_server *server, int input, int output)
{
    size_t limit = server->line_limit ? server->line_limit : MCP_DEFAULT_LINE_LIMIT;
    struct session session = {
        .server = server,
        .stream = {.input = input, .output = output},
        .handshake = LAST_WITH_HANDSHAKE,
    };
    session.stream.line_limit = limit < SIZE_MAX / 4 ? limit : SIZE_MAX / 4;
    while (session.first || !session.stream.input_ended) {
        struct letter *letter = mcp_inbox_take(&session);
        if (!letter) {
            mcp_stream_shrink(&session.stream);
            mcp_inbox_receive(&session);
            continue;
        }
        if (letter->message && !session.stream.output_ended)
            answer_letter(&session, letter);
        mcp_letter_free(letter);
    }
    free(session.stream.buffer);
    errno = session.stream.error;
    return session.stream.error == 0;
}
