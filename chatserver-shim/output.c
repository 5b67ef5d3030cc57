/* Acts on each line of the plugin's stdout. lib/mcp/server_output.h decides what the line is. */
#include "chatserver-shim/session.h"
#include "lib/base/escape.h"
#include "lib/mcp/server_output.h"

#include <string.h>

enum {
    QUOTE_SIZE = 100,
};

struct line_context {
    struct chatshim *session;
    const struct rpc_line *line;
    bool is_reported; /* so that a batch with several bad items is reported once */
};

static void handle_notification(struct chatshim *session, const struct rpc_message *message)
{
    enum rpc_method_id method = rpc_method_id(message->method);
    struct chatshim_event event = {
        .kind = method == NOTIFY_MESSAGE ? CHATSHIM_EVENT_LOG : CHATSHIM_EVENT_NOTIFICATION,
        .method = rpc_member_text(message->tree, "method"),
        .data = message->params,
    };
    if (method == NOTIFY_PROGRESS) {
        shim_requests_progress(session, event.data);
        return;
    }
    if (method == NOTIFY_CANCELLED)
        event.id = shim_server_request_withdraw(session, json_object_get(event.data, "requestId"));
    if (!session->modern || !shim_subscriptions_intercept_notification(session, method, &event))
        shim_emit(session, &event);
}

static void handle_message(struct chatshim *session, const struct rpc_message *message)
{
    int64_t id = rpc_request_number(message->id);
    session->stray_line[0] = '\0';
    if (message->kind == RPC_REQUEST)
        shim_server_request_receive(session, message);
    else if (message->kind == RPC_NOTIFICATION)
        handle_notification(session, message);
    else if (message->id && id == 0) /* None of our requests has such an ID. */
        return;
    else if (session->phase == SHIM_READY)
        shim_requests_reply(session, id, message);
    else
        shim_handshake_reply(session, id, message->tree);
}

/* Writes the words, and then the start of the line with its control characters escaped. */
static void quote_line(char text[static SHIM_FAULT_SIZE], const char *words,
                       const struct rpc_line *line)
{
    char start[QUOTE_SIZE];
    size_t shown = escape_bytes(start, sizeof(start), line->text ? line->text : line->start,
                                line->length, ESCAPE_HEX);
    snprintf(text, SHIM_FAULT_SIZE, "%s (logs belong on stderr): %s%s", words, start,
             shown < line->length ? "..." : "");
}

/* The host gets a line that is not a message as if the plugin had written it on stderr. */
static void report_stray_line(struct chatshim *session, const struct rpc_line *line)
{
    quote_line(session->stray_line, "the plugin wrote a line that is not a JSON-RPC message", line);
    struct buffer text = {0};
    if (line->text && buffer_add(&text, line->text, line->length) && buffer_add_string(&text, "\n"))
        shim_emit(session, &(struct chatshim_event){.kind = CHATSHIM_EVENT_STDERR,
                                                    .bytes = text.bytes,
                                                    .size = text.length});
    buffer_free(&text);
}

void shim_mention_stray_line(const struct chatshim *session, struct chatshim_error *error)
{
    size_t used = strlen(error->message);
    if (*session->stray_line && used + sizeof(session->stray_line) + 2 < sizeof(error->message))
        snprintf(error->message + used, sizeof(error->message) - used, "; %s", session->stray_line);
}

static void handle_damaged_reply(const struct line_context *context, enum rpc_output_kind kind,
                                 const struct rpc_message *message)
{
    struct chatshim *session = context->session;
    int64_t id = rpc_request_number(message->id);
    if (id == 0 && kind != RPC_OUTPUT_UNREADABLE)
        return;
    struct shim_damage damage = {
        .deadline = kind == RPC_OUTPUT_SUSPECT_REPLY ? shim_deadline(RPC_DAMAGE_GRACE_MS) : 0,
    };
    quote_line(damage.cause, message->cause, context->line);
    if (session->phase == SHIM_READY)
        shim_requests_note_damage(session, id, &damage);
    else
        shim_handshake_note_damage(session, id, &damage);
}

/* No notification precedes server/discover, so an error without an ID can only be its reply. */
static bool rejects_probe(const struct chatshim *session, const struct rpc_message *message)
{
    return session->phase == SHIM_PROBING && !message->id &&
           rpc_classify(message->tree) == RPC_ERROR;
}

static void handle_fault(struct line_context *context, enum rpc_output_kind kind,
                         const struct rpc_message *message)
{
    if (kind == RPC_OUTPUT_DAMAGED_REQUEST)
        shim_server_request_refuse(context->session, message);
    else if (kind != RPC_OUTPUT_STRAY)
        handle_damaged_reply(context, kind, message);
    if (!context->is_reported)
        report_stray_line(context->session, context->line);
    context->is_reported = true;
}

static void handle_output(enum rpc_output_kind kind, struct rpc_message *message, void *opaque)
{
    struct line_context *context = opaque;
    struct chatshim *session = context->session;
    if (!shim_is_live(session))
        return;
    if (kind == RPC_OUTPUT_MESSAGE)
        handle_message(session, message);
    else if (rejects_probe(session, message))
        shim_handshake_reply(session, 0, message->tree);
    else
        handle_fault(context, kind, message);
    shim_requests_deliver(session);
}

void shim_handle_line(struct chatshim *session, const struct rpc_line *line)
{
    struct line_context context = {.session = session, .line = line};
    const struct rpc_output_reader reader = {
        .max_size = session->settings.max_message,
        .parse_options = session->settings.parse_options,
        .revision = session->revision,
        .handler = handle_output,
        .context = &context,
    };
    rpc_output_read(&reader, line);
}

bool shim_damage_is_due(struct chatshim *session, const struct shim_damage *damage, int64_t now)
{
    int64_t deadline = damage->deadline;
    /* A line that is still arriving may be the real reply, and a long one takes time to read. */
    if (deadline > 0 && session->incoming.unread.length > 0 &&
        deadline < session->last_output_time + RPC_DAMAGE_GRACE_MS)
        deadline = session->last_output_time + RPC_DAMAGE_GRACE_MS;
    if (*damage->cause && deadline > now)
        shim_set_alarm(session, deadline);
    return *damage->cause && deadline <= now;
}

void shim_damage_note(struct chatshim *session, struct shim_damage *known,
                      const struct shim_damage *damage)
{
    if (!*known->cause || damage->deadline < known->deadline)
        *known = *damage;
    shim_set_alarm(session, known->deadline);
}
