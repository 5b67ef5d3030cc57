/* Turns lines into a queue of letters. Cancellations, and pings during a call, jump the queue. */
#include "plugins/sdk/session.h"

#include <errno.h>
#include <string.h>

/* A parsed request takes about this much more than its text. */
enum {
    LETTER_OVERHEAD = 2048
};

void mcp_letter_free(struct letter *letter)
{
    json_decref(letter->message);
    json_decref(letter->error);
    free(letter);
}

bool mcp_inbox_has_room(const struct session *session)
{
    return session->waiting_size < MCP_DEFAULT_LINE_LIMIT / 2;
}

struct letter *mcp_inbox_take(struct session *session)
{
    struct letter *letter = session->first;
    if (letter) {
        session->first = letter->next;
        session->waiting_size -= letter->size;
    }
    return letter;
}

static void enqueue(struct session *session, json_t *message, json_t *error, size_t size)
{
    struct letter *letter = message ? malloc(sizeof *letter) : NULL;
    if (!letter) {
        json_decref(message);
        json_decref(error);
        mcp_stream_fail(&session->stream, ENOMEM);
        return;
    }
    *letter = (struct letter){.message = message, .error = error, .size = size + LETTER_OVERHEAD};
    *(session->first ? &session->last->next : &session->first) = letter;
    session->last = letter;
    session->waiting_size += letter->size;
}

static void cancel(struct session *session, const json_t *id)
{
    if (session->running && json_equal(session->running->id, id))
        session->running->is_cancelled = true;
    for (struct letter *letter = session->first; letter; letter = letter->next) {
        if (json_equal(json_object_get(letter->message, "id"), id)) {
            json_decref(letter->message);
            letter->message = NULL;
        }
    }
}

/* jansson refuses some lines that real clients send: half a surrogate pair, a huge integer, broken
 * UTF-8. A client would wait for ever for a reply without its ID, so look past those faults. */
static json_t *salvage_id(const struct mcp_line *line)
{
    char *text = line->text;
    for (size_t i = 0; i < line->length; i++) {
        if ((unsigned char)text[i] >= 0x80)
            text[i] = '?';
        else if (i >= 2 && text[i - 2] == '\\' && text[i - 1] == 'u')
            text[i] = '1';
    }
    json_t *message = json_loadb(text, line->length, JSON_DECODE_INT_AS_REAL, NULL);
    json_t *id = json_object_get(message, "id");
    json_t *salvaged = mcp_is_whole(id)     ? json_integer((json_int_t)json_number_value(id))
                       : json_is_string(id) ? json_incref(id)
                                            : NULL;
    json_decref(message);
    return json_pack("{s:o*}", "id", salvaged);
}

static bool is_blank(const struct mcp_line *line)
{
    for (size_t i = 0; i < line->length; i++)
        if (line->text[i] != ' ' && line->text[i] != '\t' && line->text[i] != '\r')
            return false;
    return true;
}

static void sort_message(struct session *session, json_t *message, size_t size)
{
    const json_t *method = json_object_get(message, "method");
    if (mcp_equals(method, "notifications/cancelled") && !json_object_get(message, "id")) {
        cancel(session, json_object_get(json_object_get(message, "params"), "requestId"));
    } else if (session->running && mcp_equals(method, "ping")) {
        json_t *reply = mcp_answer(session, message);
        if (reply)
            mcp_stream_send(&session->stream, reply);
    } else {
        enqueue(session, json_incref(message), NULL, size);
    }
}

static void refuse_line(struct session *session, json_t *message, enum error_code code,
                        const char *text)
{
    enqueue(session, message, json_pack("{s:i, s:o}", "code", code, "message", mcp_mended(text)),
            0);
}

static void sort_line(struct session *session, const struct mcp_line *line)
{
    char text[JSON_ERROR_TEXT_LENGTH + 64];
    if (!line->text) {
        (void)snprintf(text, sizeof text, "The message is longer than the limit of %zu bytes",
                       session->stream.line_limit);
        refuse_line(session, json_object(), ERROR_INVALID_REQUEST, text);
        return;
    }
    if (is_blank(line))
        return;
    json_error_t error;
    json_t *message =
        json_loadb(line->text, line->length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (message) {
        sort_message(session, message, line->length);
        json_decref(message);
    } else {
        (void)snprintf(text, sizeof text, "Parse error at byte %d: %s", error.position, error.text);
        refuse_line(session, salvage_id(line), ERROR_PARSE, text);
    }
}

void mcp_inbox_receive(struct session *session)
{
    mcp_stream_fill(&session->stream);
    for (struct mcp_line line; mcp_stream_take(&session->stream, &line);)
        sort_line(session, &line);
}
