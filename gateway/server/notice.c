/* A stream that waits for notifications does not keep a jail alive. It outlasts the jail, and the
 * next one is told what it waits for. */
#include "gateway/server/seat.h"
#include "lib/base/strings.h"

#include <stdlib.h>
#include <string.h>

#define RESOURCE_UPDATED "notifications/resources/updated"

enum {
    MOST_WATCHED = 128, /* resources, for a session or a stream */
    LONGEST_URI = 2048,
};

struct listener {
    LIST_ENTRY(listener) link;
    struct seat *seat;
    struct exchange *exchange;
    struct session *session; /* NULL for a modern client, which has the next two instead */
    unsigned lists;          /* a bit for each row of `lists` */
    json_t *watched;
};

static const struct {
    const char *method;
    const char *filter;
    const char *capability;
} lists[] = {
    {"notifications/tools/list_changed", "toolsListChanged", "tools"},
    {"notifications/prompts/list_changed", "promptsListChanged", "prompts"},
    {"notifications/resources/list_changed", "resourcesListChanged", "resources"},
};

bool notices_add_resource(json_t **set, const json_t *uri)
{
    const char *text = rpc_c_string(uri);

    if (text == NULL || strlen(text) > LONGEST_URI)
        return false;
    if (*set == NULL)
        *set = json_object();
    return json_object_get(*set, text) != NULL ||
           (json_object_size(*set) < MOST_WATCHED && json_object_set(*set, text, json_true()) == 0);
}

static void send_for_each_missing(struct jail *jail, const char *method, json_t *set,
                                  const json_t *other)
{
    for (void *next = json_object_iter(set); next != NULL;
         next = json_object_iter_next(set, next)) {
        if (json_object_get(other, json_object_iter_key(next)) != NULL)
            continue;

        json_t *params = json_pack("{ss}", "uri", json_object_iter_key(next));

        chatshim_send(jail->shim, method, params, 0, NULL, NULL);
        json_decref(params);
    }
}

void notices_update_watches(struct seat *seat)
{
    struct jail *jail = seat->jail;
    const struct session *session;
    const struct listener *listener;

    if (jail == NULL || jail->state != JAIL_READY)
        return;

    json_t *wanted = json_object();

    TAILQ_FOREACH(session, &seat->sessions, link)
    json_object_update(wanted, session->watched);
    LIST_FOREACH(listener, &seat->listeners, link)
    json_object_update(wanted, listener->watched);
    send_for_each_missing(jail, "resources/unsubscribe", jail->watched, wanted);
    send_for_each_missing(jail, "resources/subscribe", wanted, jail->watched);
    json_decref(jail->watched);
    jail->watched = wanted;
}

static void free_listener(void *owner)
{
    struct listener *listener = owner;

    LIST_REMOVE(listener, link);
    if (listener->watched != NULL)
        notices_update_watches(listener->seat);
    json_decref(listener->watched);
    free(listener);
}

static struct listener *add_listener(struct seat *seat, struct exchange *exchange)
{
    struct listener *listener = exchange->takes_events ? malloc(sizeof *listener) : NULL;

    if (listener == NULL) {
        response_refuse(exchange, FAILURE_NOT_ACCEPTABLE, "add text/event-stream to Accept");
        return NULL;
    }
    *listener = (struct listener){.seat = seat, .exchange = exchange};
    LIST_INSERT_HEAD(&seat->listeners, listener, link);
    exchange->owner = listener;
    exchange->on_gone = free_listener;
    return listener;
}

void notices_open_stream(struct seat *seat, struct exchange *exchange, struct session *session)
{
    struct listener *listener = add_listener(seat, exchange);

    if (listener == NULL)
        return;
    listener->session = session;
    response_event(exchange, NULL);
}

static bool send_notification(struct exchange *exchange, const char *method, json_t *params)
{
    json_t *message = rpc_request(NULL, method, params);
    bool is_sent = message != NULL && response_event(exchange, message);

    json_decref(message);
    return is_sent;
}

static json_t *with_subscription_id(const struct listener *listener, json_t *params)
{
    json_t *copy = json_is_object(params) ? json_copy(params) : json_object();
    json_t *meta = json_pack("{sO}", META_SUBSCRIPTION_ID, listener->exchange->id);

    json_object_update_missing(meta, json_object_get(params, "_meta"));
    json_object_set_new(copy, "_meta", meta);
    return copy;
}

static void send_to_listen(const struct listener *listener, const char *method, json_t *params)
{
    json_t *marked = with_subscription_id(listener, params);

    send_notification(listener->exchange, method, marked);
    json_decref(marked);
}

static bool offers(const json_t *server, const char *capability, const char *feature)
{
    const json_t *offer = json_object_get(json_object_get(server, "capabilities"), capability);

    return json_is_true(json_object_get(offer, feature));
}

void notices_listen(struct seat *seat, struct exchange *exchange, const json_t *server,
                    const json_t *filter)
{
    const json_t *uris = json_object_get(filter, "resourceSubscriptions");
    struct listener *listener = add_listener(seat, exchange);

    if (listener == NULL)
        return;

    json_t *granted = json_object();
    json_t *granted_uris = json_array();
    json_t *params = json_pack("{so}", "notifications", granted);

    for (size_t i = 0; params != NULL && i < COUNT(lists); i++) {
        if (json_is_true(json_object_get(filter, lists[i].filter)) &&
            offers(server, lists[i].capability, "listChanged")) {
            listener->lists |= 1U << i;
            json_object_set(granted, lists[i].filter, json_true());
        }
    }
    for (size_t i = 0; i < json_array_size(uris) && offers(server, "resources", "subscribe"); i++)
        if (notices_add_resource(&listener->watched, json_array_get(uris, i)))
            json_array_append(granted_uris, json_array_get(uris, i));
    if (params != NULL && listener->watched != NULL)
        json_object_set(granted, "resourceSubscriptions", granted_uris);
    notices_update_watches(seat);
    send_to_listen(listener, "notifications/subscriptions/acknowledged", params);
    json_decref(granted_uris);
    json_decref(params);
}

struct exchange *notices_stream_of(const struct seat *seat, const struct session *session)
{
    const struct listener *listener;

    LIST_FOREACH(listener, &seat->listeners, link)
    if (listener->session == session)
        return listener->exchange;
    return NULL;
}

static void end_stream(struct listener *listener)
{
    if (listener->session != NULL)
        response_end(listener->exchange);
    else
        response_result(listener->exchange,
                        json_pack("{ss s{sO}}", "resultType", "complete", "_meta",
                                  META_SUBSCRIPTION_ID, listener->exchange->id));
    free_listener(listener);
}

void notices_end_streams(struct seat *seat, const struct session *session)
{
    for (struct listener *next = LIST_FIRST(&seat->listeners); next != NULL;) {
        struct listener *listener = next;

        next = LIST_NEXT(listener, link);
        if (session == NULL || listener->session == session)
            end_stream(listener);
    }
}

void notices_sweep(struct seat *seat, uint64_t client_version)
{
    for (struct listener *next = LIST_FIRST(&seat->listeners); next != NULL;) {
        struct listener *listener = next;
        const struct asker *asker = &listener->exchange->asker;

        next = LIST_NEXT(listener, link);
        if (asker->client_version != client_version ||
            (asker->expiry != 0 && asker->expiry < time(NULL)))
            end_stream(listener);
    }
}

/* An update may name a part of the resource that is watched. */
static bool is_watched(json_t *set, const json_t *params)
{
    for (void *next = json_object_iter(set); next != NULL; next = json_object_iter_next(set, next))
        if (string_starts_with(rpc_member_text(params, "uri"), json_object_iter_key(next)))
            return true;
    return false;
}

/* On one stream only: the session's own, or else that of one of its calls. */
static void send_to_session(struct seat *seat, const struct session *session, const char *method,
                            json_t *params)
{
    struct exchange *exchange = notices_stream_of(seat, session);
    const struct call *call;

    TAILQ_FOREACH_REVERSE(call, &seat->calls, calls, link)
    if (exchange == NULL && call->session == session && call->shim_id != 0)
        exchange = call->exchange;
    if (exchange != NULL)
        send_notification(exchange, method, params);
}

void notices_announce(struct seat *seat, const char *method, json_t *params)
{
    bool is_update = strcmp(method, RESOURCE_UPDATED) == 0;
    unsigned list = 0;
    const struct session *session;
    const struct listener *listener;

    for (size_t i = 0; i < COUNT(lists); i++)
        if (strcmp(method, lists[i].method) == 0)
            list = 1U << i;
    TAILQ_FOREACH(session, &seat->sessions, link)
    if (!is_update || is_watched(session->watched, params))
        send_to_session(seat, session, method, params);
    LIST_FOREACH(listener, &seat->listeners, link)
    if ((listener->lists & list) || (is_update && is_watched(listener->watched, params)))
        send_to_listen(listener, method, params);
}

static void pass_progress_on(const struct call *call, json_t *params)
{
    if (call == NULL || call->exchange == NULL || call->progress_token == NULL)
        return;
    json_object_set(params, "progressToken", call->progress_token);
    send_notification(call->exchange, "notifications/progress", params);
}

/* On stdio a log names no request, so it goes with the newest that wants it. */
static void pass_log_on(const struct jail *jail, json_t *params)
{
    const char *method = "notifications/message";
    int level = message_log_level(json_object_get(params, "level"));
    const struct call *call;
    const struct session *session;

    if (level < 0)
        return;
    TAILQ_FOREACH_REVERSE(call, &jail->seat->calls, calls, link)
    if (call->jail == jail && call->exchange != NULL && level >= call->log_level &&
        send_notification(call->exchange, method, params))
        return;
    TAILQ_FOREACH(session, &jail->seat->sessions, link)
    if (level >= session->log_level && notices_stream_of(jail->seat, session) != NULL)
        send_notification(notices_stream_of(jail->seat, session), method, params);
}

void notices_take(struct jail *jail, const struct chatshim_event *event)
{
    json_t *params = json_is_object(event->data) ? event->data : NULL;

    eras_remove_modern_meta(params);
    if (event->kind == CHATSHIM_EVENT_PROGRESS)
        pass_progress_on(event->tag, params);
    else if (event->kind == CHATSHIM_EVENT_LOG)
        pass_log_on(jail, params);
    else if (strcmp(event->method, "notifications/cancelled") == 0)
        question_withdraw(jail, event->id);
    else if (string_is_among(event->method,
                             STRINGS(lists[0].method, lists[1].method, lists[2].method,
                                     RESOURCE_UPDATED, "notifications/elicitation/complete")))
        notices_announce(jail->seat, event->method, params);
}
