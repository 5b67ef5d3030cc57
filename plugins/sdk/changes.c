/* Change notifications. A legacy client gets those for all lists, and for the resources that it
 * subscribed to. A modern one gets what it asked for, on each subscriptions/listen that it holds
 * open. */
#include "lib/base/problem.h"
#include "plugins/sdk/sdk.h"

#define URIS_FILTER "resourceSubscriptions"

enum {
    MOST_SUBSCRIPTIONS = 10000
};

static const struct {
    const char *filter;
    enum rpc_method_id notification;
} lists[] = {
    [MCP_TOOLS] = {"toolsListChanged", NOTIFY_TOOLS_LIST_CHANGED},
    [MCP_RESOURCES] = {"resourcesListChanged", NOTIFY_RESOURCES_LIST_CHANGED},
    [MCP_PROMPTS] = {"promptsListChanged", NOTIFY_PROMPTS_LIST_CHANGED},
};

/* Taken before the lock of any session. */
static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, sdk_session) sessions;

static bool can_change(const struct mcp_server *server, size_t list)
{
    mcp_handler *more[] = {[MCP_TOOLS] = server->more_tools,
                           [MCP_RESOURCES] = server->more_resources,
                           [MCP_PROMPTS] = server->more_prompts};
    return more[list];
}

/* Builds params or a result whose _meta has the subscription's ID. The value may be NULL. */
static json_t *on_stream(json_t *id, const char *key, json_t *value)
{
    return json_pack("{s:{s:O}, s:O*}", "_meta", META_SUBSCRIPTION_ID, id, key, value);
}

static json_t *granted_of(const struct mcp_server *server, const json_t *wanted)
{
    json_t *uris = json_object_get(wanted, URIS_FILTER);
    bool grants_uris = server->subscriptions && json_array_size(uris) > 0;
    json_t *granted = json_pack("{s:O*}", URIS_FILTER, grants_uris ? uris : NULL);
    for (size_t list = 0; list < COUNT(lists); list++)
        if (can_change(server, list) && json_is_true(json_object_get(wanted, lists[list].filter)))
            json_object_set(granted, lists[list].filter, json_true());
    return granted;
}

static json_t *refuse_more(struct mcp_call *call)
{
    return sdk_refuse(call, RPC_INVALID_PARAMS, "There are %d subscriptions already; end some",
                      MOST_SUBSCRIPTIONS);
}

/* A stream that is granted nothing is closed at once. Any other has its reply when serving ends. */
json_t *sdk_listen(struct mcp_call *call)
{
    struct sdk_session *session = call->session;
    if (json_array_size(session->streams) >= MOST_SUBSCRIPTIONS)
        return refuse_more(call);
    json_t *granted = granted_of(session->server, json_object_get(call->params, "notifications"));
    if (!granted)
        return NULL;
    sdk_notify(session, NOTIFY_SUBSCRIPTIONS_ACKNOWLEDGED,
               on_stream(call->id, "notifications", granted));
    if (json_object_size(granted) > 0) {
        if (!session->streams)
            session->streams = json_array();
        json_t *stream = json_pack("{s:O, s:O}", "id", call->id, "notifications", granted);
        call->is_cancelled = json_array_append_new(session->streams, stream) == 0;
    }
    json_decref(granted);
    return on_stream(call->id, "", NULL);
}

void sdk_changes_cancel(struct sdk_session *session, const json_t *id)
{
    for (size_t i = json_array_size(session->streams); i-- > 0;)
        if (json_equal(json_object_get(json_array_get(session->streams, i), "id"), id))
            json_array_remove(session->streams, i);
}

json_t *sdk_subscribe(struct mcp_call *call)
{
    struct sdk_session *session = call->session;
    const char *uri = rpc_c_string(json_object_get(call->params, "uri"));
    if (!uri)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "uri must be a string");
    if (json_object_size(session->subscribed) >= MOST_SUBSCRIPTIONS)
        return refuse_more(call);
    if (!session->subscribed)
        session->subscribed = json_object();
    return json_object_set(session->subscribed, uri, json_true()) == 0 ? json_object() : NULL;
}

json_t *sdk_unsubscribe(struct mcp_call *call)
{
    const char *uri = rpc_c_string(json_object_get(call->params, "uri"));
    if (!uri)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "uri must be a string");
    json_object_del(call->session->subscribed, uri);
    return json_object();
}

void sdk_changes_register(struct sdk_session *session)
{
    pthread_mutex_lock(&sessions_lock);
    LIST_INSERT_HEAD(&sessions, session, link);
    pthread_mutex_unlock(&sessions_lock);
}

void sdk_changes_unregister(struct sdk_session *session)
{
    pthread_mutex_lock(&sessions_lock);
    LIST_REMOVE(session, link);
    pthread_mutex_unlock(&sessions_lock);
    for (size_t i = 0; i < json_array_size(session->streams); i++) {
        json_t *id = json_object_get(json_array_get(session->streams, i), "id");
        json_t *complete = json_string("complete");
        json_t *result = on_stream(id, "resultType", complete);
        sdk_send(&session->connection, rpc_result_reply(id, result));
        json_decref(result);
        json_decref(complete);
    }
    json_decref(session->streams);
    json_decref(session->subscribed);
}

static bool holds(const json_t *array, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), value))
            return true;
    return false;
}

/* Notifies that the resource changed if there is a URI, and otherwise that the list did. */
static void notify_session(struct sdk_session *session, enum mcp_list list, json_t *uri)
{
    enum rpc_method_id method = uri ? NOTIFY_RESOURCES_UPDATED : lists[list].notification;
    bool is_for_legacy = uri ? json_object_get(session->subscribed, json_string_value(uri)) != NULL
                             : session->is_initialized && can_change(session->server, list);
    if (is_for_legacy)
        sdk_notify(session, method, json_pack("{s:O*}", "uri", uri));
    for (size_t i = 0; i < json_array_size(session->streams); i++) {
        const json_t *stream = json_array_get(session->streams, i);
        const json_t *granted = json_object_get(stream, "notifications");
        if (uri ? holds(json_object_get(granted, URIS_FILTER), uri)
                : json_is_true(json_object_get(granted, lists[list].filter)))
            sdk_notify(session, method, on_stream(json_object_get(stream, "id"), "uri", uri));
    }
}

static void notify_all_sessions(enum mcp_list list, json_t *uri)
{
    pthread_mutex_lock(&sessions_lock);
    for (struct sdk_session *session = LIST_FIRST(&sessions); session;
         session = LIST_NEXT(session, link)) {
        pthread_mutex_lock(&session->lock);
        notify_session(session, list, uri);
        pthread_mutex_unlock(&session->lock);
    }
    pthread_mutex_unlock(&sessions_lock);
}

void mcp_list_changed(enum mcp_list list)
{
    if ((size_t)list < COUNT(lists))
        notify_all_sessions(list, NULL);
}

void mcp_resource_changed(const char *uri)
{
    json_t *text = json_string(uri);
    if (text)
        notify_all_sessions(MCP_RESOURCES, text);
    json_decref(text);
}
