/* From a message to its reply, in either era of MCP. */
#include "plugins/sdk/sdk.h"

#include <errno.h>

enum trait {
    LEGACY_ONLY = 1 << 0,
    MODERN_ONLY = 1 << 1,
    CACHEABLE = 1 << 2,
    PAGED = 1 << 3,
    RUNS_HANDLER = 1 << 4,
    NEEDS_TOOLS = 1 << 5,
    NEEDS_RESOURCES = 1 << 6,
    NEEDS_PROMPTS = 1 << 7,
    NEEDS_LOGGING = 1 << 8,
    NEEDS_SUBSCRIPTIONS = 1 << 9,
    NEEDS_ANY = NEEDS_TOOLS | NEEDS_RESOURCES | NEEDS_PROMPTS | NEEDS_LOGGING | NEEDS_SUBSCRIPTIONS,
};

static json_t *identity(const struct mcp_server *server)
{
    return json_pack("{s:s, s:s}", "name", server->name ? server->name : "plugin", "version",
                     server->version ? server->version : "0");
}

static bool completes(const struct mcp_server *server)
{
    for (const struct mcp_resource *row = server->resources; row && row->uri; row++)
        if (row->complete)
            return true;
    for (const struct mcp_prompt *row = server->prompts; row && row->name; row++)
        for (const struct mcp_field *field = row->arguments; field && field->name; field++)
            if (field->complete)
                return true;
    return server->more_resources || server->more_prompts;
}

/* Those of the NEEDS_ traits that the server meets. */
static unsigned needs_met(const struct mcp_server *server)
{
    return (server->tools || server->more_tools ? NEEDS_TOOLS : 0U) |
           (server->resources || server->more_resources ? NEEDS_RESOURCES : 0U) |
           (server->prompts || server->more_prompts ? NEEDS_PROMPTS : 0U) |
           (server->logging ? NEEDS_LOGGING : 0U) |
           (server->subscriptions ? NEEDS_SUBSCRIPTIONS : 0U);
}

static json_t *capability(bool is_there, bool list_changes, bool takes_subscriptions)
{
    if (!is_there)
        return NULL;
    return json_pack("{s:o*, s:o*}", "listChanged", list_changes ? json_true() : NULL, "subscribe",
                     takes_subscriptions ? json_true() : NULL);
}

static json_t *capabilities(const struct mcp_server *server)
{
    unsigned met = needs_met(server);
    json_t *tools = capability(met & NEEDS_TOOLS, server->more_tools, false);
    json_t *resources =
        capability(met & NEEDS_RESOURCES, server->more_resources, server->subscriptions);
    json_t *prompts = capability(met & NEEDS_PROMPTS, server->more_prompts, false);
    return json_pack("{s:o*, s:o*, s:o*, s:o*, s:o*}", "tools", tools, "resources", resources,
                     "prompts", prompts, "logging", server->logging ? json_object() : NULL,
                     "completions", completes(server) ? json_object() : NULL);
}

static json_t *initialize(struct mcp_call *call)
{
    struct sdk_session *session = call->session;
    const json_t *wanted = json_object_get(call->params, "protocolVersion");
    if (!json_is_string(wanted))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "protocolVersion must be a string");
    enum revision revision = revision_named(wanted);
    session->handshake = revision_is_legacy(revision) ? revision : REVISION_LAST_LEGACY;
    session->is_initialized = true;
    json_decref(session->client_capabilities);
    session->client_capabilities = json_incref(json_object_get(call->params, "capabilities"));
    return json_pack("{s:s, s:o, s:o, s:s*}", "protocolVersion", revision_name(session->handshake),
                     "capabilities", capabilities(session->server), "serverInfo",
                     identity(session->server), "instructions", session->server->instructions);
}

static json_t *ping(struct mcp_call *call)
{
    (void)call;
    return json_object();
}

static json_t *discover(struct mcp_call *call)
{
    const struct mcp_server *server = call->session->server;
    return json_pack("{s:[s], s:o, s:s*}", "supportedVersions", revision_name(REVISION_LATEST),
                     "capabilities", capabilities(server), "instructions", server->instructions);
}

static const struct method {
    const char *name;
    sdk_method *run;
    unsigned traits;
} methods[] = {
    {"tools/call", sdk_tools_call, NEEDS_TOOLS | RUNS_HANDLER},
    {"tools/list", sdk_tools_list, NEEDS_TOOLS | CACHEABLE | PAGED},
    {"resources/read", sdk_resources_read, NEEDS_RESOURCES | CACHEABLE | RUNS_HANDLER},
    {"resources/list", sdk_resources_list, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"resources/templates/list", sdk_resources_list_templates, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"prompts/get", sdk_prompts_get, NEEDS_PROMPTS | RUNS_HANDLER},
    {"prompts/list", sdk_prompts_list, NEEDS_PROMPTS | CACHEABLE | PAGED},
    {"completion/complete", sdk_complete, RUNS_HANDLER},
    {"logging/setLevel", sdk_set_log_level, LEGACY_ONLY | NEEDS_LOGGING},
    {"resources/subscribe", sdk_subscribe, LEGACY_ONLY | NEEDS_SUBSCRIPTIONS},
    {"resources/unsubscribe", sdk_unsubscribe, LEGACY_ONLY | NEEDS_SUBSCRIPTIONS},
    {"initialize", initialize, LEGACY_ONLY},
    {"ping", ping, LEGACY_ONLY},
    {"server/discover", discover, MODERN_ONLY | CACHEABLE},
    {"subscriptions/listen", sdk_listen, MODERN_ONLY},
    {0},
};

static const struct method *method_named(const json_t *name)
{
    const struct method *method = methods;
    while (method->name && !rpc_equals(name, method->name))
        method++;
    return method;
}

static const struct method *find_method(const struct mcp_call *call, const json_t *name)
{
    const struct mcp_server *server = call->session->server;
    const struct method *method = method_named(name);
    unsigned ruled_out =
        (revision_is_modern(call->revision) ? LEGACY_ONLY : 0U) | (NEEDS_ANY & ~needs_met(server));
    if (method->run == sdk_complete && !completes(server))
        return NULL;
    return method->run && !(method->traits & ruled_out) ? method : NULL;
}

bool sdk_needs_handler(const struct mcp_server *server, const json_t *message)
{
    unsigned traits = method_named(json_object_get(message, "method"))->traits;
    bool makes_rows = server->more_tools || server->more_resources || server->more_prompts;
    return (traits & RUNS_HANDLER) || ((traits & PAGED) && makes_rows);
}

static void refuse_incomplete_meta(struct mcp_call *call)
{
    sdk_refuse(call, RPC_INVALID_PARAMS,
               "_meta must hold " META_PROTOCOL_VERSION " and " META_CLIENT_CAPABILITIES);
}

static void choose_revision(struct mcp_call *call)
{
    json_t *version = json_object_get(call->meta, META_PROTOCOL_VERSION);
    const json_t *abilities = json_object_get(call->meta, META_CLIENT_CAPABILITIES);
    call->revision = version || abilities ? REVISION_LATEST : call->session->handshake;
    if (revision_is_legacy(call->revision))
        return;
    const char *latest = revision_name(REVISION_LATEST);
    if (json_is_string(version) && !rpc_equals(version, latest)) {
        sdk_refuse(call, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_object_set_new(call->error, "data",
                            json_pack("{s:[s], s:O}", "supported", latest, "requested", version));
    } else if (!json_is_string(version) || !json_is_object(abilities)) {
        refuse_incomplete_meta(call);
    }
}

/* A plugin's tables may depend on its user's secrets, so nothing is offered to shared caches. */
static json_t *with_modern_fields(const struct mcp_call *call, unsigned traits, json_t *result)
{
    if (!result || revision_is_legacy(call->revision))
        return result;
    int failed = json_object_set_new_nocheck(
        result, "resultType", json_string(call->questions ? "input_required" : "complete"));
    if (!json_object_get(result, "_meta"))
        failed |= json_object_set_new_nocheck(result, "_meta", json_object());
    failed |= json_object_set_new_nocheck(json_object_get(result, "_meta"), META_SERVER_INFO,
                                          identity(call->session->server));
    if ((traits & CACHEABLE) && !call->questions)
        failed |= json_object_update_new(
            result, json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
    if (!failed)
        return result;
    json_decref(result);
    return NULL;
}

static json_t *run_method(struct mcp_call *call, const json_t *name)
{
    if (call->params && !json_is_object(call->params))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "params must be an object");
    choose_revision(call);
    if (call->error)
        return NULL;
    const struct method *method = find_method(call, name);
    if (!method)
        return sdk_refuse(call, RPC_METHOD_NOT_FOUND, "Method not found: %.200s",
                          json_string_value(name));
    if ((method->traits & MODERN_ONLY) && revision_is_legacy(call->revision)) {
        refuse_incomplete_meta(call);
        return NULL;
    }
    const json_t *cursor = json_object_get(call->params, "cursor");
    if ((method->traits & PAGED) && cursor && !json_is_null(cursor))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid cursor: this list has one page");
    json_t *result = method->run(call);
    if (call->questions && !call->error)
        result = sdk_questions_result(call);
    return with_modern_fields(call, method->traits, result);
}

bool sdk_is_id(const json_t *value)
{
    return json_is_string(value) || sdk_is_whole(value);
}

void sdk_notify(struct sdk_session *session, const char *method, json_t *params)
{
    sdk_send(&session->connection, params ? rpc_request(NULL, method, params) : NULL);
    json_decref(params);
}

/* JSON-RPC gives an unreadable request the ID null; from 2025-11-25 on, MCP leaves it out. */
json_t *sdk_error_reply(const struct sdk_session *session, json_t *id, json_t *error)
{
    if (!sdk_is_id(id))
        id = session->handshake < REVISION_2025_11_25 ? json_null() : NULL;
    return rpc_error_reply(id, error);
}

static json_t *reply_to(struct mcp_call *call, json_t *result)
{
    if (!result)
        sdk_refuse(call, RPC_INTERNAL_ERROR,
                   "The plugin ran out of memory, or its tables hold invalid text");
    json_t *reply = call->error ? sdk_error_reply(call->session, call->id, call->error)
                                : rpc_result_reply(call->id, result);
    if (!reply)
        sdk_disconnect(&call->session->connection, ENOMEM);
    return reply;
}

json_t *sdk_answer(struct sdk_session *session, json_t *message, int wake)
{
    struct mcp_call call = {
        .wake = wake,
        .session = session,
        .id = json_object_get(message, "id"),
        .params = json_object_get(message, "params"),
    };
    call.meta = json_object_get(call.params, "_meta");
    const json_t *method = json_object_get(message, "method");
    /* These get no reply even if they are malformed: nobody waits for one. */
    bool is_notification = json_is_string(method) && !call.id;
    bool is_response =
        !method && (json_object_get(message, "result") || json_object_get(message, "error"));
    if (is_notification || is_response)
        return NULL;

    bool is_request = rpc_classify(message) == RPC_REQUEST && sdk_is_id(call.id);
    LIST_INSERT_HEAD(&session->calls, &call, link);
    json_t *result = is_request ? run_method(&call, method)
                                : sdk_refuse(&call, RPC_INVALID_REQUEST,
                                             "A request is an object with \"jsonrpc\": \"2.0\", a "
                                             "method, and a string or integer id");
    LIST_REMOVE(&call, link);
    json_t *reply = call.is_cancelled ? NULL : reply_to(&call, result);
    json_decref(result);
    sdk_call_free(&call);
    return reply;
}
