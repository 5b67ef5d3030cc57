#include "gateway/server/metrics.h"
#include "gateway/server/roster.h"
#include "gateway/server/seat.h"
#include "lib/base/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* For a legacy client that has set none: a modern plugin logs only when it is asked to. */
    DEFAULT_LOG_LEVEL = 1,
};

static void leave_jail(struct call *call)
{
    struct jail *jail = call->jail;

    if (jail == NULL)
        return;
    call->jail = NULL;
    metrics.calls_open--;
    metrics.calls++;
    metrics.call_ns += (uint64_t)(clock_now_ns() - call->began_ns);
    jail->calls--;
    jail_note_use(jail);
}

static void free_call(struct call *call)
{
    struct user *user = call->seat->user;

    questions_leave_call(call);
    leave_jail(call);
    TAILQ_REMOVE(&call->seat->calls, call, link);
    user->calls--;
    user->share.bytes -= call->weight;
    json_decref(call->id);
    json_decref(call->params);
    json_decref(call->progress_token);
    json_decref(call->held_reply);
    free(call);
}

static json_t *pack_reply(unsigned status, json_t *result, json_t *error)
{
    return json_pack("{si so* so*}", "status", (int)status, "result", result, "error", error);
}

/* Keeps a reply for a client that is away, if the user's share has room for it. */
static void hold(struct call *call, unsigned status, json_t *result, json_t *error)
{
    static const struct failure no_room = {FAILURE_TOO_MANY,
                                           "this user has too many answers unread"};
    struct share *share = &call->seat->user->share;

    call->held_reply = pack_reply(status, result, error);

    size_t weight = message_weigh(call->held_reply);

    if (weight <= SHARE_MOST_BYTES && share->bytes + weight <= SHARE_MOST_BYTES) {
        call->weight += weight;
        share->bytes += weight;
    } else {
        metrics.failures[no_room.kind]++;
        json_decref(call->held_reply);
        call->held_reply =
            pack_reply(failure_http_status(no_room.kind), NULL, failure_to_json(&no_room));
    }
}

/* Takes over the result or the error. If the client is away with questions, it waits for it. */
static void finish(struct call *call, unsigned status, json_t *result, json_t *error)
{
    if (call->exchange != NULL && error != NULL) {
        response_error(call->exchange, status, error);
    } else if (call->exchange != NULL) {
        response_result(call->exchange, result);
    } else if (call->ticket[0] != '\0') {
        hold(call, status, result, error);
        leave_jail(call);
        return;
    } else {
        json_decref(result);
        json_decref(error);
    }
    free_call(call);
}

static void fail(struct call *call, const struct failure *failure)
{
    metrics.failures[failure->kind]++;
    finish(call, failure_http_status(failure->kind), NULL, failure_to_json(failure));
}

void calls_fail(struct jail *jail, const struct failure *failure)
{
    for (struct call *next = TAILQ_FIRST(&jail->seat->calls); next != NULL;) {
        struct call *call = next;

        next = TAILQ_NEXT(call, link);
        if (call->jail == jail)
            fail(call, failure);
    }
}

/* A call that was sent lives until its reply, which the library gives even for a cancelled one. */
void call_cancel(struct call *call)
{
    if (call->exchange != NULL)
        response_end(call->exchange);
    call->exchange = NULL;
    call->ticket[0] = '\0';
    if (call->jail != NULL && call->shim_id != 0)
        chatshim_cancel(call->jail->shim, call->shim_id);
    else
        free_call(call);
}

/* Only in the modern era does a dropped connection cancel. */
static void note_client_gone(void *owner)
{
    struct call *call = owner;

    call->exchange = NULL;
    if (call->is_modern)
        call_cancel(call);
}

static void attach(struct call *call, struct exchange *exchange, const struct message *message)
{
    json_decref(call->progress_token);
    call->progress_token = json_incref(json_object_get(message->meta, "progressToken"));
    call->exchange = exchange;
    exchange->owner = call;
    exchange->on_gone = note_client_gone;
}

static void shape_result(struct seat *seat, const json_t *server, const struct method *method,
                         bool is_modern, json_t *result)
{
    if (!is_modern) {
        eras_result_for_legacy(result);
        return;
    }
    if (method->handling == HANDLE_LIST_TOOLS) {
        if (seat->mirrors == NULL)
            seat->mirrors = json_object();
        message_learn_mirrors(seat->mirrors, json_object_get(result, "tools"));
    }
    eras_result_for_modern(result, method, server);
}

bool call_answer_from(const json_t *server, struct seat *seat, struct exchange *exchange,
                      const struct method *method, json_t *params)
{
    const json_t *tools = json_object_get(server, "tools"); /* only pins have them */
    json_t *result = NULL;

    if (method->handling == HANDLE_LISTEN) {
        notices_listen(seat, exchange, server, json_object_get(params, "notifications"));
        return true;
    }
    if (method->handling == HANDLE_INITIALIZE)
        result =
            eras_initialize_result(server, eras_agree(json_object_get(params, "protocolVersion")));
    else if (method->handling == HANDLE_DISCOVER)
        result = eras_discover_result(server);
    else if (method->handling == HANDLE_LIST_TOOLS && tools != NULL)
        result = json_pack("{so}", "tools", json_deep_copy(tools));
    else
        return false;
    shape_result(seat, server, method, !exchange->is_legacy, result);
    response_result(exchange, result);
    return true;
}

/* The library adds the rest of what a modern plugin needs. */
static void speak_for_legacy_client(struct call *call)
{
    int level = call->session != NULL && call->session->log_level >= 0 ? call->session->log_level
                                                                       : DEFAULT_LOG_LEVEL;

    if (json_object_get(call->params, "_meta") == NULL)
        json_object_set_new(call->params, "_meta", json_object());

    json_t *meta = json_object_get(call->params, "_meta");

    json_object_set_new(meta, META_CLIENT_CAPABILITIES, eras_capabilities_of(call->abilities));
    if (json_object_get(json_object_get(call->jail->server, "capabilities"), "logging") != NULL)
        json_object_set_new(meta, META_LOG_LEVEL, json_string(message_log_level_name(level)));
}

/* A legacy plugin has one level for all, so it gets the lowest, and notice.c filters. */
static void lower_log_level(struct jail *jail, int level)
{
    if (level < 0 || level >= jail->log_level ||
        json_object_get(json_object_get(jail->server, "capabilities"), "logging") == NULL)
        return;

    json_t *params = json_pack("{ss}", "level", message_log_level_name(level));

    jail->log_level = level;
    chatshim_send(jail->shim, "logging/setLevel", params, 0, NULL, NULL);
    json_decref(params);
}

static void proceed(struct call *call)
{
    struct jail *jail = call->jail;
    struct exchange *exchange = call->exchange;
    struct chatshim_error error;
    struct failure failure;

    if (exchange != NULL &&
        call_answer_from(jail->server, call->seat, exchange, call->method, call->params)) {
        free_call(call);
        return;
    }
    if (call->method->handling == HANDLE_INITIALIZE) {
        free_call(call);
        return;
    }
    if (!jail->is_modern || !call->is_modern)
        eras_remove_modern_meta(call->params);
    if (!jail->is_modern)
        lower_log_level(jail, call->log_level);
    else if (!call->is_modern)
        speak_for_legacy_client(call);
    json_object_del(call->params, "task");
    call->shim_id = chatshim_send(jail->shim, call->method->name, call->params,
                                  (int)roster.settings.timeout_ms, call, &error);
    if (call->shim_id == 0) {
        failure_from_session(&failure, &error);
        fail(call, &failure);
    }
}

void calls_proceed(struct jail *jail)
{
    for (struct call *next = TAILQ_FIRST(&jail->seat->calls); next != NULL;) {
        struct call *call = next;

        next = TAILQ_NEXT(call, link);
        if (call->jail == jail)
            proceed(call);
    }
}

void call_begin(struct seat *seat, struct jail *jail, struct exchange *exchange,
                struct session *session, const struct message *message)
{
    struct call *call = malloc(sizeof *call);
    int level = message_log_level(json_object_get(message->meta, META_LOG_LEVEL));

    if (call == NULL) {
        response_refuse(exchange, FAILURE_BUSY, "the gateway is out of memory");
        return;
    }
    *call = (struct call){
        .seat = seat,
        .jail = jail,
        .session = session,
        .is_modern = message->is_modern,
        .method = message->method,
        .id = json_incref(message->id),
        .params = message->params != NULL ? json_incref(message->params) : json_object(),
        .abilities = call_abilities(session, message),
        .log_level = level >= 0 ? level : NO_LOG_LEVEL,
        .weight = message->weight,
        .began_ns = clock_now_ns(),
    };
    if (session != NULL)
        call->log_level = session->log_level;
    TAILQ_INSERT_TAIL(&seat->calls, call, link);
    seat->user->calls++;
    seat->user->share.bytes += call->weight;
    metrics.calls_open++;
    jail->calls++;
    attach(call, exchange, message);
    if (jail->state == JAIL_READY)
        proceed(call);
}

unsigned call_abilities(const struct session *session, const struct message *message)
{
    if (message->method->handling == HANDLE_INITIALIZE)
        return eras_abilities_of(json_object_get(message->params, "capabilities"));
    if (session != NULL)
        return session->abilities;
    return eras_abilities_of(json_object_get(message->meta, META_CLIENT_CAPABILITIES));
}

static void note_subscription(struct call *call, bool is_granted)
{
    const json_t *uri = json_object_get(call->params, "uri");

    if (is_granted)
        notices_add_resource(&call->jail->watched, uri);
    else if (call->session != NULL)
        json_object_del(call->session->watched, json_string_value(uri));
}

static void pass_error_on(struct call *call, const struct chatshim_event *event)
{
    json_t *error = event->data != NULL ? json_incref(event->data)
                                        : json_pack("{si ss}", "code", event->error->rpc_code,
                                                    "message", event->error->message);
    unsigned status = 200;

    if (call->is_modern)
        status = eras_error_for_modern(error);
    else if (call->jail->is_modern)
        eras_error_for_legacy(error, call->method);
    finish(call, status, NULL, error);
}

void call_take_reply(struct call *call, const struct chatshim_event *event)
{
    struct failure failure;

    if (call->method->handling == HANDLE_SUBSCRIBE)
        note_subscription(call, event->error == NULL);
    if (event->error == NULL) {
        shape_result(call->seat, call->jail->server, call->method, call->is_modern, event->data);
        finish(call, 200, json_incref(event->data), NULL);
    } else if (event->error->status == CHATSHIM_REJECTED) {
        pass_error_on(call, event);
    } else if (event->error->status == CHATSHIM_CANCELLED && call->exchange == NULL) {
        free_call(call);
    } else {
        failure_from_session(&failure, event->error);
        fail(call, &failure);
    }
}

struct call *call_find(struct seat *seat, const struct session *session, const json_t *id)
{
    struct call *call;

    TAILQ_FOREACH_REVERSE(call, &seat->calls, calls, link)
    if (call->session == session && json_equal(call->id, id))
        return call;
    return NULL;
}

static bool is_continued_by(const struct call *call, const struct message *message)
{
    const char *subject = call->method->subject;

    return call->exchange == NULL && call->method == message->method &&
           rpc_equals(json_object_get(message->params, "requestState"), call->ticket) &&
           json_equal(json_object_get(call->params, subject),
                      json_object_get(message->params, subject));
}

bool call_continue(struct seat *seat, struct exchange *exchange, const struct message *message)
{
    struct call *call = TAILQ_FIRST(&seat->calls);

    if (!question_is_ticket(json_object_get(message->params, "requestState")))
        return false;
    while (call != NULL && !is_continued_by(call, message))
        call = TAILQ_NEXT(call, link);
    if (call == NULL) {
        response_refuse(exchange, FAILURE_BAD_PARAMS,
                        "no call waits for this requestState; send the request anew without it");
        return true;
    }
    call->ticket[0] = '\0';
    attach(call, exchange, message);
    questions_settle(call, json_object_get(message->params, "inputResponses"));

    const json_t *held = call->held_reply;

    if (held == NULL) {
        questions_put(call);
        return true;
    }
    /* Sending the reply charges it anew. */
    seat->user->share.bytes -= call->weight;
    call->weight = 0;
    finish(call, (unsigned)json_integer_value(json_object_get(held, "status")),
           json_incref(json_object_get(held, "result")),
           json_incref(json_object_get(held, "error")));
    return true;
}

/* The library keeps the time of the calls that it has. */
void calls_sweep(struct seat *seat)
{
    static const struct failure no_room = {
        FAILURE_TIMEOUT, "timed out while an earlier jail still held the plugin's state"};
    int64_t now_ns = clock_now_ns();

    for (struct call *next = TAILQ_FIRST(&seat->calls); next != NULL;) {
        struct call *call = next;
        uint64_t age_ms = (uint64_t)(now_ns - call->began_ns) / 1000000;

        next = TAILQ_NEXT(call, link);
        if (call->jail == NULL && age_ms > 2 * roster.settings.timeout_ms)
            free_call(call);
        else if (call->jail != NULL && call->jail->state == JAIL_WAITING &&
                 age_ms > roster.settings.timeout_ms)
            fail(call, &no_room);
    }
}
