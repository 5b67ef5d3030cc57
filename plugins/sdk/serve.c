/* The server's loop. Requests are taken up in the order of their arrival. */
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Only revision 2025-03-26 has batches. */
static json_t *answer_batch(struct sdk_session *session, const json_t *batch)
{
    json_t *replies = json_array();
    for (size_t i = 0; i < json_array_size(batch); i++) {
        struct rpc_message item;
        rpc_message_check(json_array_get(batch, i), &item);
        json_t *reply = sdk_answer(session, &item, -1);
        rpc_message_free(&item);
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
    const struct rpc_message *message = &queued->message;
    bool is_batch = session->handshake == REVISION_2025_03_26 &&
                    message->fault == RPC_FAULT_BATCH && json_array_size(message->tree) > 0;
    json_t *reply =
        is_batch ? answer_batch(session, message->tree) : sdk_answer(session, message, -1);
    if (reply)
        sdk_send(&session->connection, reply);
}

static bool is_for_a_worker(const struct sdk_session *session, const struct sdk_queued *queued)
{
    return session->worker_ended >= 0 && !session->connection.output_ended &&
           !queued->is_cancelled && sdk_needs_handler(session->server, &queued->message);
}

/* A batch runs its handlers on this thread, and that counts as one more worker. */
static bool must_wait(const struct sdk_session *session, const struct sdk_queued *queued)
{
    return session->workers > 0 && session->workers >= session->server->parallel &&
           (is_for_a_worker(session, queued) || json_is_array(queued->message.tree));
}

/* A call for which no thread can be had runs on this one. */
static void start_answer(struct sdk_session *session, struct sdk_queued *queued)
{
    if (is_for_a_worker(session, queued) && sdk_worker_start(session, queued))
        return;
    if (!queued->is_cancelled && !session->connection.output_ended)
        answer_queued(session, queued);
    sdk_queued_free(queued);
}

static void serve(struct sdk_session *session)
{
    pthread_mutex_lock(&session->lock);
    while (session->first || session->workers > 0 || !session->connection.input_ended) {
        if (session->first && !must_wait(session, session->first)) {
            start_answer(session, sdk_inbox_pop(session));
        } else if (session->workers > 0) {
            sdk_workers_await(session);
        } else {
            sdk_trim_memory(&session->connection);
            sdk_inbox_receive(session);
        }
    }
    pthread_mutex_unlock(&session->lock);
}

bool mcp_serve_on(const struct mcp_server *server, int input, int output)
{
    if (!sdk_tools_check(server->tools)) {
        errno = EINVAL;
        return false;
    }
    size_t limit = server->line_limit ? server->line_limit : MCP_DEFAULT_LINE_LIMIT;
    struct sdk_session session = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .server = server,
        .connection = {.input = input, .output = output, .reader = {.limit = limit}},
        .handshake = REVISION_LAST_LEGACY,
        .worker_ended = server->parallel > 1 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1,
        .log_level = MCP_LOG_INFO,
    };
    if (server->parallel > 1 && session.worker_ended < 0)
        return false;
    sdk_changes_register(&session);
    serve(&session);
    sdk_changes_unregister(&session);
    if (session.worker_ended >= 0)
        close(session.worker_ended);
    json_decref(session.client_capabilities);
    rpc_reader_free(&session.connection.reader);
    errno = session.connection.error;
    return session.connection.error == 0;
}
