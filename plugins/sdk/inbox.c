/* Turns lines into a queue of messages. Cancellations, and during a call pings and the answers to
 * its questions, jump the queue. */
#include "plugins/sdk/sdk.h"

#include <errno.h>
#include <string.h>

enum {
    MESSAGE_OVERHEAD = 2048, /* what a parsed request takes beyond its text, about */
    LONGEST_SALVAGED_ID = 256,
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
    for (struct mcp_call *call = LIST_FIRST(&session->calls); call; call = LIST_NEXT(call, link))
        if (json_equal(call->id, id))
            sdk_call_cancel(call);
    sdk_changes_cancel(session, id);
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

/* The same for a line that is too large to parse: finds the outermost "id" by the brackets. */
static json_t *salvage_id_in_place(const struct rpc_line *line)
{
    static const char key[] = "\"id\"";
    const char *end = line->text + line->length;
    json_t *id = NULL;
    int depth = 0;
    bool is_quoted = false;
    for (const char *at = line->text; at < end && !id; at++) {
        size_t left = (size_t)(end - at);
        if (!is_quoted && depth == 1 && left > strlen(key) && memcmp(at, key, strlen(key)) == 0) {
            char rest[LONGEST_SALVAGED_ID] = "";
            left -= strlen(key);
            memcpy(rest, at + strlen(key), left < sizeof rest ? left : sizeof rest - 1);
            const char *colon = rest + strspn(rest, " \t\r");
            if (*colon == ':')
                id = json_loads(colon + 1, JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL);
        }
        if (*at == '"')
            is_quoted = !is_quoted;
        else if (is_quoted)
            at += *at == '\\' && at + 1 < end;
        else
            depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    }
    return json_pack("{s:o*}", "id", id);
}

static void sort_message(struct sdk_session *session, json_t *message, size_t size)
{
    const json_t *method = json_object_get(message, "method");
    bool is_busy = !LIST_EMPTY(&session->calls);
    sdk_questions_take_response(session, message);
    for (size_t i = 0; i < json_array_size(message); i++)
        sdk_questions_take_response(session, json_array_get(message, i));
    if (rpc_equals(method, "notifications/cancelled") && !json_object_get(message, "id")) {
        cancel(session, json_object_get(json_object_get(message, "params"), "requestId"));
    } else if (is_busy && rpc_equals(method, "ping")) {
        json_t *reply = sdk_answer(session, message, -1);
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
    json_error_t error = {0};
    json_t *message = rpc_parse(line->text, line->length, 0, &error);
    if (message) {
        sort_message(session, message, line->length);
        json_decref(message);
    } else if (json_error_code(&error) == json_error_out_of_memory || !*error.text) {
        (void)snprintf(text, sizeof text, "The plugin lacks the memory for a message of %zu bytes",
                       line->length);
        refuse_line(session, salvage_id_in_place(line), RPC_INTERNAL_ERROR, text);
    } else {
        (void)snprintf(text, sizeof text, "Parse error at byte %d: %s", error.position, error.text);
        refuse_line(session, salvage_id(line), RPC_PARSE_ERROR, text);
    }
}

void sdk_inbox_receive(struct sdk_session *session)
{
    sdk_read(session);
    for (struct rpc_line line; rpc_reader_take(&session->connection.reader, &line);)
        sort_line(session, &line);
}
