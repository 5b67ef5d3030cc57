#include "chatserver-shim/session.h"

#include <stdlib.h>
#include <string.h>

static void request_free(struct shim_request *request)
{
    if (!request)
        return;
    free(request->method_name);
    json_decref(request->params);
    json_decref(request->retry);
    json_decref(request->result);
    rpc_pages_free(&request->pages);
    free(request);
}

static bool can_send(const struct chatshim *session, const char *method, const json_t *params,
                     struct chatshim_error *error)
{
    json_t *name = json_string(method);
    const json_t *meta = json_object_get(params, "_meta");
    bool valid = name && (!params || json_is_object(params)) && (!meta || json_is_object(meta));
    json_decref(name);
    if (!valid)
        return shim_error(error, CHATSHIM_MISUSE, "give a method in UTF-8 and params as an object");
    if (!shim_is_live(session)) {
        if (error)
            *error = session->failure;
        return false;
    }
    if (session->outgoing.length > session->settings.max_message)
        return shim_error(error, CHATSHIM_BUSY, "the plugin has yet to read %zu bytes",
                          session->outgoing.length);
    return true;
}

struct shim_request *shim_request_add(struct chatshim *session, const char *method,
                                      const json_t *params, int timeout_ms,
                                      struct chatshim_error *error)
{
    if (!can_send(session, method, params, error))
        return NULL;
    struct shim_request *request = calloc(1, sizeof(*request));
    if (request) {
        request->method_name = strdup(method);
        request->params = params ? json_deep_copy(params) : json_object();
    }
    if (!request || !request->method_name || !request->params) {
        request_free(request);
        shim_memory_error(error);
        return NULL;
    }
    request->id = ++session->last_id;
    request->method = rpc_method_named(method);
    request->gathers_pages = rpc_method_has(request->method, RPC_IS_PAGED) &&
                             !session->settings.relays && !json_object_get(params, "cursor");
    int usual_timeout_ms = shim_is_listen(request) ? -1 : session->settings.timeout_ms;
    request->timeout_ms = timeout_ms ? timeout_ms : usual_timeout_ms;
    request->deadline = shim_deadline(request->timeout_ms);
    TAILQ_INSERT_TAIL(&session->open, request, link);
    shim_set_alarm(session, request->deadline);
    if (session->phase == SHIM_READY)
        shim_request_transmit(session, request);
    return request;
}

static bool add_meta(const struct chatshim *session, const struct shim_request *request,
                     json_t *params)
{
    json_t *given = json_object_get(params, "_meta");
    json_t *meta = given ? json_copy(given) : json_object();
    bool wants_progress = session->settings.handler &&
                          (!session->settings.relays || json_object_get(given, "progressToken"));
    bool made = meta && (!session->modern || shim_handshake_add_meta(session, meta)) &&
                (!wants_progress ||
                 json_object_set_new(meta, "progressToken", json_integer(request->id)) == 0) &&
                (json_object_size(meta) == 0 || json_object_set(params, "_meta", meta) == 0);
    json_decref(meta);
    return made;
}

void shim_request_transmit(struct chatshim *session, struct shim_request *request)
{
    if (request->rounds > 0 && session->outgoing.length > 2 * session->settings.max_message) {
        shim_abort_with(session, CHATSHIM_PROTOCOL,
                        "the plugin answers requests that it has not read");
        return;
    }
    if (session->modern && shim_subscriptions_intercept_request(session, request))
        return;
    json_t *params = json_copy(request->params);
    if (!params || !add_meta(session, request, params) ||
        (request->retry && json_object_update(params, request->retry) < 0))
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    json_decref(request->retry);
    request->retry = NULL;
    request->wire_id = request->rounds++ ? ++session->last_id : request->id;
    shim_write_named_call(session, request->wire_id, request->method_name, params);
}

/* Takes over the result. Delivery comes later, so that no handler runs inside a caller's call. */
static void finish_request(struct chatshim *session, struct shim_request *request, json_t *result)
{
    json_decref(request->result);
    request->result = result;
    request->finished = true;
    shim_server_requests_drop(session, request);
    TAILQ_REMOVE(&session->open, request, link);
    TAILQ_INSERT_TAIL(&session->finished, request, link);
    if (!session->processing)
        shim_set_alarm(session, 0);
}

void shim_request_fail(struct chatshim *session, struct shim_request *request,
                       const struct chatshim_error *error)
{
    request->error = *error;
    finish_request(session, request, NULL);
}

void shim_request_succeed(struct chatshim *session, struct shim_request *request)
{
    json_t *result = json_object();
    if (!result)
        shim_memory_error(&request->error);
    finish_request(session, request, result);
}

/* Returns NULL, or what is wrong with the page. */
static const char *gather_page(struct chatshim *session, struct shim_request *request, json_t *page,
                               size_t weight)
{
    enum rpc_page_step step = rpc_pages_add(&request->pages, request->method, page, weight,
                                            session->settings.max_message);
    if (step == RPC_PAGE_NO_LIST)
        return "holds no list";
    if (step == RPC_PAGE_TOO_MANY)
        return "has too many pages";

    const char *key = request->method->array_key;
    json_t *cursor = json_object_get(page, "nextCursor");
    json_t *gathered = json_object_get(request->result, key);
    if (!request->result)
        request->result = json_incref(page);
    request->weight += weight;
    if ((gathered && json_array_extend(gathered, json_object_get(page, key)) < 0) ||
        (cursor && json_object_set(request->params, "cursor", cursor) < 0)) {
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    } else if (step == RPC_PAGE_MORE) {
        shim_request_transmit(session, request);
    } else {
        json_object_del(request->result, "nextCursor");
        finish_request(session, request, json_incref(request->result));
    }
    return NULL;
}

/* An error with no ID answers a line that the plugin could not read. We can tell which line only
 * when a single request is out. */
struct shim_request *shim_request_on_wire(const struct chatshim *session, int64_t id)
{
    struct shim_request *request = TAILQ_FIRST(&session->open);
    if (id == 0)
        return request && request->wire_id && !TAILQ_NEXT(request, link) ? request : NULL;
    while (request && request->wire_id != id)
        request = TAILQ_NEXT(request, link);
    return request;
}

static struct shim_request *find_by_id(const struct chatshim *session, int64_t id)
{
    struct shim_request *request = TAILQ_FIRST(&session->open);
    while (request && request->id != id)
        request = TAILQ_NEXT(request, link);
    return request;
}

/* An extension may add types of result, which only a host that asked for it can know. */
static bool is_complete(const struct chatshim *session, const struct shim_request *request,
                        const json_t *type)
{
    const json_t *capabilities =
        json_object_get(json_object_get(request->params, "_meta"), META_CLIENT_CAPABILITIES);
    if (!capabilities)
        capabilities = session->settings.capabilities;
    return !session->modern || !type || rpc_equals(type, "complete") ||
           json_object_size(json_object_get(capabilities, "extensions")) > 0;
}

/* Limits what all open requests together hold in gathered pages and input_required results. Each
 * request also has a limit of its own. */
static bool keeps_too_much(const struct chatshim *session, size_t more)
{
    const struct shim_request *request;
    TAILQ_FOREACH(request, &session->open, link)
    more += request->weight;
    return more > 2 * session->settings.max_message;
}

/* Returns NULL, or why this request fails while the session goes on. */
static const char *handle_result(struct chatshim *session, struct shim_request *request,
                                 json_t *result, size_t weight)
{
    const json_t *type = json_object_get(result, "resultType");
    bool needs_input =
        rpc_equals(type, "input_required") && !rpc_method_has(request->method, RPC_IS_PAGED);
    bool is_for_a_modern_client =
        session->settings.relays &&
        json_object_get(json_object_get(request->params, "_meta"), META_PROTOCOL_VERSION);
    bool asks_host = needs_input && !is_for_a_modern_client;
    bool has_next_page =
        request->gathers_pages && rpc_is_string(json_object_get(result, "nextCursor"));
    if ((asks_host || has_next_page) && keeps_too_much(session, weight))
        return "is unfinished, while too much of other answers is; make fewer requests at once";
    if (asks_host) {
        request->weight = weight;
        return request->rounds > RPC_MAX_INPUT_ROUNDS
                   ? "asks for input again and again"
                   : shim_server_requests_from_result(session, request, result);
    }
    if (!needs_input && !is_complete(session, request, type))
        return "has a resultType that is unknown, or not allowed there";
    if (request->gathers_pages)
        return gather_page(session, request, result, weight);
    if (!rpc_result_relay(&session->relayed_pages, request->method,
                          json_object_get(request->params, "cursor"), result))
        return "holds no list";
    finish_request(session, request, json_incref(result));
    return NULL;
}

void shim_requests_reply(struct chatshim *session, int64_t id, const struct rpc_message *reply)
{
    struct shim_request *request = shim_request_on_wire(session, id);
    shim_subscriptions_note_end(session, id);
    if (!request) /* It was cancelled, or timed out. */
        return;
    json_t *failure = json_object_get(reply->tree, "error");
    json_t *result = json_object_get(reply->tree, "result");
    request->wire_id = 0;
    request->damage = (struct shim_damage){0};
    session->unresponsive = false;

    if (json_is_object(failure)) {
        shim_rejection(&request->error, request->method_name, failure);
        finish_request(session, request, json_incref(failure));
        return;
    }
    const char *fault = handle_result(session, request, result, reply->weight);
    if (fault) {
        shim_error(&request->error, CHATSHIM_PROTOCOL, "the plugin's answer to %s %s",
                   request->method_name, fault);
        finish_request(session, request, NULL);
    }
}

void shim_requests_progress(struct chatshim *session, json_t *params)
{
    const struct shim_request *request =
        find_by_id(session, rpc_request_number(json_object_get(params, "progressToken")));
    if (request)
        shim_emit(session, &(struct chatshim_event){.kind = CHATSHIM_EVENT_PROGRESS,
                                                    .id = request->id,
                                                    .tag = request->tag,
                                                    .data = params});
}

static void cancel_request(struct chatshim *session, struct shim_request *request,
                           const struct chatshim_error *error)
{
    shim_request_fail(session, request, error);
    if (request->wire_id)
        shim_write_call(session, 0, NOTIFY_CANCELLED,
                        json_pack("{sI ss}", "requestId", (json_int_t)request->wire_id, "reason",
                                  chatshim_status_name(error->status)));
}

static void fail_damaged(struct chatshim *session, struct shim_request *request)
{
    struct chatshim_error error;
    shim_error(&error, CHATSHIM_PROTOCOL, "the plugin's answer to %s cannot be read: %s",
               request->method_name, request->damage.cause);
    cancel_request(session, request, &error);
}

void shim_requests_note_damage(struct chatshim *session, int64_t id,
                               const struct shim_damage *damage)
{
    struct shim_request *next = TAILQ_FIRST(&session->open);
    while (next && !next->finished) {
        struct shim_request *request = next;
        next = TAILQ_NEXT(request, link);
        if (!request->wire_id || (id ? request->wire_id != id : shim_is_listen(request)))
            continue;
        shim_damage_note(session, &request->damage, damage);
        if (damage->deadline == 0)
            fail_damaged(session, request);
    }
}

void shim_requests_expire(struct chatshim *session, int64_t now)
{
    struct shim_request *next = TAILQ_FIRST(&session->open);
    while (next && !next->finished) {
        struct shim_request *request = next;
        next = TAILQ_NEXT(request, link);
        if (shim_damage_is_due(session, &request->damage, now)) {
            fail_damaged(session, request);
            continue;
        }
        if (request->deadline > now) {
            shim_set_alarm(session, request->deadline);
            continue;
        }
        struct chatshim_error error;
        shim_error(&error, CHATSHIM_TIMEOUT, "timed out: no answer to %s within %g s%s",
                   request->method_name, request->timeout_ms / 1000.0,
                   session->outgoing.length ? "; the plugin is not reading its input" : "");
        shim_mention_stray_line(session, &error);
        session->unresponsive = true;
        cancel_request(session, request, &error);
    }
}

static void deliver_reply(struct chatshim *session, struct shim_request *request)
{
    bool failed = request->error.status != CHATSHIM_OK;
    struct shim_waiter *waiter = request->waiter;
    if (!waiter) {
        shim_emit(session, &(struct chatshim_event){.kind = CHATSHIM_EVENT_REPLY,
                                                    .id = request->id,
                                                    .tag = request->tag,
                                                    .method = request->method_name,
                                                    .data = request->result,
                                                    .error = failed ? &request->error : NULL});
        return;
    }
    waiter->done = true;
    waiter->result = failed ? NULL : json_incref(request->result);
    if (failed && waiter->error)
        *waiter->error = request->error;
    shim_wake_waiters(session);
}

void shim_requests_deliver(struct chatshim *session)
{
    /* What the handler finishes meanwhile joins a new list. */
    while (!TAILQ_EMPTY(&session->finished)) {
        struct shim_request *next = TAILQ_FIRST(&session->finished);
        TAILQ_INIT(&session->finished);
        while (next) {
            struct shim_request *request = next;
            next = TAILQ_NEXT(request, link);
            deliver_reply(session, request);
            request_free(request);
        }
    }
}

int64_t chatshim_send(struct chatshim *session, const char *method, const json_t *params,
                      int timeout_ms, void *tag, struct chatshim_error *error)
{
    pthread_mutex_lock(&session->lock);
    struct shim_request *request = shim_request_add(session, method, params, timeout_ms, error);
    int64_t id = request ? request->id : 0;
    if (request)
        request->tag = tag;
    pthread_mutex_unlock(&session->lock);
    return id;
}

bool chatshim_notify(struct chatshim *session, const char *method, const json_t *params,
                     struct chatshim_error *error)
{
    pthread_mutex_lock(&session->lock);
    bool sent = can_send(session, method, params, error) &&
                (session->phase == SHIM_READY ||
                 shim_error(error, CHATSHIM_MISUSE, "notify only after the handshake"));
    if (sent)
        shim_write_named_call(session, 0, method, json_deep_copy(params));
    pthread_mutex_unlock(&session->lock);
    return sent;
}

bool chatshim_cancel(struct chatshim *session, int64_t id)
{
    struct chatshim_error error;
    shim_error(&error, CHATSHIM_CANCELLED, "the request was cancelled");
    pthread_mutex_lock(&session->lock);
    struct shim_request *request = find_by_id(session, id);
    if (request)
        cancel_request(session, request, &error);
    pthread_mutex_unlock(&session->lock);
    return request != NULL;
}
