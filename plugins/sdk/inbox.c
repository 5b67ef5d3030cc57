/* Turns lines into a queue of messages. Cancellations, and pings during a call, jump the queue. */
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <string.h>

/* A parsed request takes about this much more than its text. */
enum {
    MESSAGE_OVERHEAD = 2048
};

void sdk_queued_free(struct sdk_queued *queued)
{
    json_decref(queued->message);
    json_decref(queued->error);
    free(queued);
}

bool sdk_inbox_has_room(const struct sdk_session *session)
{
    return session->waiting_size < MCP_DEFAULT_LINE_LIMIT / 2;
}

struct sdk_queued *sdk_inbox_take(struct sdk_session *session)
{
    struct sdk_queued *queued = session->first;
    if (queued) {
        session->first = queued->next;
        session->waiting_size -= queued->size;
    }
    return queued;
}

static void enqueue(struct sdk_session *session, json_t *message, json_t *error, size_t size)
{
    struct sdk_queued *queued = message ? malloc(sizeof *queued) : NULL;
    if (!queued) {
        json_decref(message);
        json_decref(error);
        sdk_disconnect(&session->connection, ENOMEM);
        return;
    }
    *queued =
        (struct sdk_queued){.message = message, .error = error, .size = size + MESSAGE_OVERHEAD};
    if (session->first)
        session->last->next = queued;
    else
        session->first = queued;
    session->last = queued;
    session->waiting_size += queued->size;
}

static void cancel(struct sdk_session *session, const json_t *id)
{
    if (session->running && json_equal(session->running->id, id))
        session->running->is_cancelled = true;
    for (struct sdk_queued *queued = session->first; queued; queued = queued->next) {
        if (json_equal(json_object_get(queued->message, "id"), id)) {
            json_decref(queued->message);
            queued->message = NULL;
        }
    }
}

/* jansson refuses some lines that real clients send: half a surrogate pair, a huge integer, broken
 * UTF-8. A client would wait for ever for a reply without its ID, so look past those faults. */
static json_t *salvage_id(const struct rpc_line *line)
{
    struct buffer copy = {0};
    if (!buffer_add(&copy, line->text, line->length))
        return NULL;
    for (size_t i = 0; i < copy.length; i++)
        if ((unsigned char)copy.bytes[i] >= 0x80)
            copy.bytes[i] = '?';
    json_t *message = rpc_parse(copy.bytes, copy.length, RPC_MEND, NULL);
    buffer_free(&copy);
    json_t *id = json_object_get(message, "id");
    json_t *salvaged = json_pack("{s:O*}", "id", sdk_is_id(id) ? id : NULL);
    json_decref(message);
    return salvaged;
}

static void sort_message(struct sdk_session *session, json_t *message, size_t size)
{
    const json_t *method = json_object_get(message, "method");
    if (rpc_equals(method, "notifications/cancelled") && !json_object_get(message, "id")) {
        cancel(session, json_object_get(json_object_get(message, "params"), "requestId"));
    } else if (session->running && rpc_equals(method, "ping")) {
        json_t *reply = sdk_answer(session, message);
        if (reply)
            sdk_send(&session->connection, reply);
    } else {
        enqueue(session, json_incref(message), NULL, size);
    }
}

static void refuse_line(struct sdk_session *session, json_t *message, enum rpc_code code,
                        const char *text)
{
    enqueue(session, message, json_pack("{s:i, s:o}", "code", code, "message", sdk_mended(text)),
            0);
}

static void sort_line(struct sdk_session *session, const struct rpc_line *line)
{
    char text[JSON_ERROR_TEXT_LENGTH + 64];
    if (!line->text) {
        (void)snprintf(text, sizeof text, "The message is longer than the limit of %zu bytes",
                       session->connection.reader.limit);
        refuse_line(session, json_object(), RPC_INVALID_REQUEST, text);
        return;
    }
    json_error_t error;
    json_t *message = rpc_parse(line->text, line->length, 0, &error);
    if (message) {
        sort_message(session, message, line->length);
        json_decref(message);
    } else {
        (void)snprintf(text, sizeof text, "Parse error at byte %d: %s", error.position, error.text);
        refuse_line(session, salvage_id(line), RPC_PARSE_ERROR, text);
    }
}

void sdk_inbox_receive(struct sdk_session *session)
{
    sdk_read(&session->connection);
    for (struct rpc_line line; rpc_reader_take(&session->connection.reader, &line);)
        sort_line(session, &line);
}
