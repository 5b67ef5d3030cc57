/* A legacy plugin sends list_changed notifications by itself, and supports resources/subscribe. A
 * modern one notifies only on an open subscriptions/listen request. We open those requests, so that
 * the host sees the same events in both eras. */
#include "chatserver-shim/session.h"

#include "lib/base/problem.h"

static const struct {
    const char *capability;
    const char *filter;
} changing_lists[] = {
    {"tools", "toolsListChanged"},
    {"prompts", "promptsListChanged"},
    {"resources", "resourcesListChanged"},
};

bool shim_is_listen(const struct shim_request *request)
{
    return rpc_method_id(request->method) == METHOD_SUBSCRIPTIONS_LISTEN;
}

static bool is_subscribe(const struct shim_request *request)
{
    return rpc_method_id(request->method) == METHOD_RESOURCES_SUBSCRIBE;
}

/* Takes over the filter. */
static void open_stream(struct chatshim *session, int64_t id, json_t *filter)
{
    json_t *params = json_pack("{s{} so}", "_meta", "notifications", filter);
    if (!shim_handshake_add_meta(session, json_object_get(params, "_meta")))
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
    shim_write_call(session, id, METHOD_SUBSCRIPTIONS_LISTEN, params);
}

static void close_stream(struct chatshim *session, int64_t id)
{
    if (id > 0)
        shim_write_call(session, 0, NOTIFY_CANCELLED,
                        json_pack("{sI}", "requestId", (json_int_t)id));
}

void shim_subscriptions_follow_lists(struct chatshim *session)
{
    if (session->phase != SHIM_READY || !session->modern || !session->settings.handler ||
        session->lists.state != SHIM_LISTS_UNFOLLOWED)
        return;
    const json_t *capabilities = json_object_get(session->server, "capabilities");
    json_t *filter = json_object();
    for (size_t index = 0; index < COUNT(changing_lists); index++) {
        const json_t *offer = json_object_get(capabilities, changing_lists[index].capability);
        if (json_is_true(json_object_get(offer, "listChanged")))
            json_object_set(filter, changing_lists[index].filter, json_true());
    }
    session->lists.state = SHIM_LISTS_LEFT_ALONE;
    if (json_object_size(filter) > 0) {
        session->lists.id = ++session->last_id;
        open_stream(session, session->lists.id, json_incref(filter));
    }
    json_decref(filter);
}

static void watch_resource(struct chatshim *session, struct shim_request *request, const char *uri)
{
    request->wire_id = request->id;
    open_stream(session, request->id, json_pack("{s[s]}", "resourceSubscriptions", uri));
}

static void forget_resource(struct chatshim *session, const char *uri)
{
    close_stream(session, json_integer_value(json_object_get(session->watched, uri)));
    json_object_del(session->watched, uri);
}

bool shim_subscriptions_intercept_request(struct chatshim *session, struct shim_request *request)
{
    const char *uri = rpc_c_string(json_object_get(request->params, "uri"));
    if (uri && is_subscribe(request)) {
        watch_resource(session, request, uri);
        return true;
    }
    if (uri && rpc_method_id(request->method) == METHOD_RESOURCES_UNSUBSCRIBE) {
        shim_request_succeed(session, request);
        forget_resource(session, uri);
        return true;
    }
    /* A host that listens for itself would hear of each change twice. */
    if (shim_is_listen(request)) {
        close_stream(session, session->lists.id);
        session->lists = (struct shim_lists){.state = SHIM_LISTS_LEFT_ALONE};
    }
    shim_subscriptions_follow_lists(session);
    return false;
}

/* When the plugin ends our subscription to its lists, we renew it with the host's next request.
 * Renewing at once would loop for ever with a plugin that ends every subscription. */
void shim_subscriptions_note_end(struct chatshim *session, int64_t id)
{
    if (id <= 0 || id != session->lists.id)
        return;
    session->lists.id = 0;
    if (session->lists.state == SHIM_LISTS_FOLLOWED)
        session->lists.state = SHIM_LISTS_UNFOLLOWED;
}

static void handle_acknowledgement(struct chatshim *session, struct shim_request *request,
                                   const json_t *filter)
{
    const char *uri = rpc_member_text(request->params, "uri");
    json_int_t id = request->wire_id;
    if (json_array_size(json_object_get(filter, "resourceSubscriptions")) == 0) {
        struct chatshim_error error;
        shim_error(&error, CHATSHIM_REJECTED, "the plugin does not report changes of %s", uri);
        error.rpc_code = RPC_METHOD_NOT_FOUND;
        shim_request_fail(session, request, &error);
        close_stream(session, id);
        return;
    }
    shim_request_succeed(session, request);
    forget_resource(session, uri);
    if (!session->watched)
        session->watched = json_object();
    if (json_object_set_new(session->watched, uri, json_integer(id)) < 0)
        shim_abort_with(session, CHATSHIM_SYSTEM, "out of memory");
}

static void handle_cancellation(struct chatshim *session, const json_t *params)
{
    int64_t id = rpc_request_number(json_object_get(params, "requestId"));
    struct shim_request *request = id > 0 ? shim_request_on_wire(session, id) : NULL;
    shim_subscriptions_note_end(session, id);
    if (!request || !(shim_is_listen(request) || is_subscribe(request)))
        return;
    struct chatshim_error error;
    const char *reason = rpc_member_text(params, "reason");
    shim_error(&error, CHATSHIM_CANCELLED, "the plugin ended the subscription%s%s",
               *reason ? ": " : "", reason);
    shim_request_fail(session, request, &error);
}

bool shim_subscriptions_intercept_notification(struct chatshim *session, enum rpc_method_id method,
                                               struct chatshim_event *event)
{
    if (method == NOTIFY_CANCELLED) {
        handle_cancellation(session, event->data);
        return event->id == 0;
    }
    json_t *meta = json_object_get(event->data, "_meta");
    int64_t id = rpc_request_number(json_object_get(meta, META_SUBSCRIPTION_ID));
    if (id <= 0)
        return false;
    struct shim_request *request = shim_request_on_wire(session, id);
    if (request && shim_is_listen(request)) {
        event->id = request->id;
        event->tag = request->tag;
        return false;
    }
    if (method != NOTIFY_SUBSCRIPTIONS_ACKNOWLEDGED) {
        json_object_del(meta, META_SUBSCRIPTION_ID);
        return false;
    }
    const json_t *filter = json_object_get(event->data, "notifications");
    if (request && is_subscribe(request))
        handle_acknowledgement(session, request, filter);
    else if (id == session->lists.id && json_object_size(filter) > 0)
        session->lists.state = SHIM_LISTS_FOLLOWED;
    return true;
}
