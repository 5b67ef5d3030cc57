#include "chatserver-shim/session.h"
#include "lib/base/escape.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_SIZE = 65536,
    MOST_STRAY_LINES = 1000,
    /* A stream usually closes just before the exit, whose code says more. */
    HANG_UP_PATIENCE_MS = 3000,
};

static void note_hang_up(struct chatshim *session, int *descriptor)
{
    shim_unwatch(session, descriptor);
    if (session->hang_up_deadline == SHIM_NEVER)
        session->hang_up_deadline = shim_deadline(HANG_UP_PATIENCE_MS);
    shim_set_alarm(session, session->hang_up_deadline);
}

static void take_notification(struct chatshim *session, json_t *message)
{
    struct chatshim_event event = {
        .kind = CHATSHIM_EVENT_NOTIFICATION,
        .method = rpc_member_text(message, "method"),
        .data = json_object_get(message, "params"),
    };
    if (strcmp(event.method, "notifications/progress") == 0) {
        shim_requests_progress(session, event.data);
        return;
    }
    if (strcmp(event.method, "notifications/message") == 0)
        event.kind = CHATSHIM_EVENT_LOG;
    if (strcmp(event.method, "notifications/cancelled") == 0)
        event.id = shim_question_withdraw(session, json_object_get(event.data, "requestId"));
    if (!session->modern || !shim_subscriptions_take_notification(session, &event))
        shim_emit(session, &event);
}

/* Our IDs are positive. 0 stands for none, and -1 for one that cannot be ours. */
static int64_t reply_id(const json_t *id)
{
    if (!id || json_is_null(id))
        return 0;
    double number = rpc_number(id);
    return number >= 1 && number < 0x1p53 ? (int64_t)number : -1;
}

static void take_message(struct chatshim *session, json_t *message, size_t weight)
{
    const json_t *id = json_object_get(message, "id");
    enum rpc_kind kind = rpc_classify(message);
    if (kind == RPC_REQUEST)
        shim_question_from_request(session, message);
    else if (kind == RPC_NOTIFICATION)
        take_notification(session, message);
    else if (session->phase == SHIM_READY)
        shim_requests_reply(session, reply_id(id), message, weight);
    else
        shim_handshake_reply(session, reply_id(id), message);
    shim_requests_deliver(session);
}

/* A banner or a log, which the official clients pass over too. */
static void take_stray_line(struct chatshim *session, const struct rpc_line *line,
                            const char *sentence)
{
    snprintf(session->stray_line, sizeof(session->stray_line), "%.*s",
             (int)sizeof(session->stray_line) - 1, sentence);
    if (++session->stray_lines > MOST_STRAY_LINES) {
        shim_abort_with(session, CHATSHIM_PROTOCOL, sentence);
        return;
    }
    struct buffer text = {0};
    buffer_add(&text, line->text, line->length);
    if (buffer_add_string(&text, "\n"))
        shim_emit(session, &(struct chatshim_event){.kind = CHATSHIM_EVENT_STDERR,
                                                    .bytes = text.bytes,
                                                    .size = text.length});
    buffer_free(&text);
}

void shim_mention_stray_line(const struct chatshim *session, struct chatshim_error *error)
{
    size_t used = strlen(error->message);
    if (session->stray_lines > 0 && used + sizeof(session->stray_line) + 2 < sizeof(error->message))
        snprintf(error->message + used, sizeof(error->message) - used, "; %s", session->stray_line);
}

static void take_batch(struct chatshim *session, const json_t *batch, size_t weight)
{
    if (session->revision != REVISION_2025_03_26)
        shim_abort_with(session, CHATSHIM_PROTOCOL,
                        "the plugin sent a batch, which only protocol version 2025-03-26 allows");
    for (size_t index = 0; index < json_array_size(batch) && shim_is_live(session); index++)
        take_message(session, json_array_get(batch, index), weight);
}

static void take_line(struct chatshim *session, const struct rpc_line *line)
{
    struct chatshim_error error;
    size_t weight;
    json_t *value = shim_message_parse(line, &session->settings, &weight, &error);
    if (!value) {
        if (error.status == CHATSHIM_OK)
            take_stray_line(session, line, error.message);
        else
            shim_abort(session, &error);
        return;
    }
    session->stray_lines = 0;
    if (json_is_array(value))
        take_batch(session, value, weight);
    else
        take_message(session, value, weight);
    json_decref(value);
}

bool shim_read_output(struct chatshim *session)
{
    if (session->child.output < 0)
        return false;
    ssize_t size = rpc_reader_fill(&session->incoming, session->child.output);
    if (size < 0 && errno == ENOMEM) {
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    } else if (size == 0 || (size < 0 && errno != EAGAIN)) {
        /* Half a line is the mark of a crash, of which the exit code says more. */
        rpc_reader_free(&session->incoming);
        note_hang_up(session, &session->child.output);
    }
    session->spoke |= size > 0;
    struct rpc_line line;
    while (shim_is_live(session) && rpc_reader_take(&session->incoming, &line))
        take_line(session, &line);
    if (!shim_is_live(session))
        rpc_reader_free(&session->incoming);
    return size > 0;
}

static void keep_tail(struct chatshim *session, const char *bytes, size_t size)
{
    size_t added = size < SHIM_TAIL_SIZE ? size : SHIM_TAIL_SIZE;
    size_t room = SHIM_TAIL_SIZE - added;
    size_t kept = session->tail_size < room ? session->tail_size : room;
    memmove(session->tail, session->tail + session->tail_size - kept, kept);
    memcpy(session->tail + kept, bytes + size - added, added);
    session->tail_size = kept + added;
}

bool shim_read_errors(struct chatshim *session)
{
    char bytes[READ_SIZE];
    if (session->child.errors < 0)
        return false;
    ssize_t size = read(session->child.errors, bytes, sizeof(bytes));
    if (size == 0 || (size < 0 && errno != EAGAIN))
        shim_unwatch(session, &session->child.errors);
    if (size <= 0)
        return false;
    keep_tail(session, bytes, (size_t)size);
    shim_emit(session, &(struct chatshim_event){
                           .kind = CHATSHIM_EVENT_STDERR, .bytes = bytes, .size = (size_t)size});
    return true;
}

void chatshim_stderr(struct chatshim *session, char *text, size_t size)
{
    char escaped[4 * SHIM_TAIL_SIZE + 1];
    if (size == 0)
        return;
    pthread_mutex_lock(&session->lock);
    escape_bytes(escaped, sizeof(escaped), session->tail, session->tail_size,
                 ESCAPE_HEX | ESCAPE_KEEP_LINES);
    pthread_mutex_unlock(&session->lock);
    size_t length = strlen(escaped);
    const char *start = length < size ? escaped : escaped + length - (size - 1);
    while ((*start & 0xc0) == 0x80) /* inside a character */
        start++;
    memcpy(text, start, strlen(start) + 1);
}

void shim_flush(struct chatshim *session)
{
    struct buffer *outgoing = &session->outgoing;
    int input = session->child.input;
    ssize_t sent = send(input, outgoing->bytes, outgoing->length, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) {
        note_hang_up(session, &session->child.input);
        buffer_free(outgoing);
        return;
    }
    if (sent > 0)
        buffer_drop(outgoing, (size_t)sent);
    if (outgoing->length == 0) /* so that idle sessions stay small */
        buffer_free(outgoing);
    if (session->awaits_room == (outgoing->length > 0))
        return;
    session->awaits_room = outgoing->length > 0;
    struct epoll_event interest = {.events = EPOLLOUT, .data.fd = input};
    if (epoll_ctl(session->poller, session->awaits_room ? EPOLL_CTL_ADD : EPOLL_CTL_DEL, input,
                  &interest) < 0)
        shim_abort_with(session, CHATSHIM_SYSTEM, "cannot watch the plugin's stdin");
}

void shim_write(struct chatshim *session, json_t *message)
{
    if (session->child.input < 0) {
        json_decref(message);
        return;
    }
    bool queued = rpc_dump_line(&session->outgoing, message);
    json_decref(message);
    if (!queued)
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    else if (!session->awaits_room)
        shim_flush(session);
}

void shim_write_call(struct chatshim *session, int64_t id, const char *method, json_t *params)
{
    json_t *number = id ? json_integer(id) : NULL;
    shim_write(session, id && !number ? NULL : rpc_request(number, method, params));
    json_decref(number);
    json_decref(params);
}
