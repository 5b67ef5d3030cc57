/* From a message to its reply, in either era of MCP. */
#include "plugins/sdk/sdk.h"

#include <errno.h>

/* What a server must have for a method to exist. */
enum need {
    NEEDS_TOOLS = 1 << 0,
    NEEDS_RESOURCES = 1 << 1,
    NEEDS_PROMPTS = 1 << 2,
    NEEDS_LOGGING = 1 << 3,
    NEEDS_SUBSCRIPTIONS = 1 << 4,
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

/* The set of needs that the server meets. */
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
    sdk_method *run;
    unsigned needs;
    bool runs_handler;
} methods[METHOD_COUNT + 1] = {
    [METHOD_TOOLS_CALL] = {sdk_tools_call, NEEDS_TOOLS, .runs_handler = true},
    [METHOD_TOOLS_LIST] = {sdk_tools_list, .needs = NEEDS_TOOLS},
    [METHOD_RESOURCES_READ] = {sdk_resources_read, NEEDS_RESOURCES, .runs_handler = true},
    [METHOD_RESOURCES_LIST] = {sdk_resources_list, .needs = NEEDS_RESOURCES},
    [METHOD_RESOURCES_TEMPLATES_LIST] = {sdk_resources_list_templates, .needs = NEEDS_RESOURCES},
    [METHOD_PROMPTS_GET] = {sdk_prompts_get, NEEDS_PROMPTS, .runs_handler = true},
    [METHOD_PROMPTS_LIST] = {sdk_prompts_list, .needs = NEEDS_PROMPTS},
    [METHOD_COMPLETION_COMPLETE] = {sdk_complete, .runs_handler = true},
    [METHOD_LOGGING_SET_LEVEL] = {sdk_set_log_level, .needs = NEEDS_LOGGING},
    [METHOD_RESOURCES_SUBSCRIBE] = {sdk_subscribe, .needs = NEEDS_SUBSCRIPTIONS},
    [METHOD_RESOURCES_UNSUBSCRIBE] = {sdk_unsubscribe, .needs = NEEDS_SUBSCRIPTIONS},
    [METHOD_INITIALIZE] = {.run = initialize},
    [METHOD_PING] = {.run = ping},
    [METHOD_SERVER_DISCOVER] = {.run = discover},
    [METHOD_SUBSCRIPTIONS_LISTEN] = {.run = sdk_listen},
    [METHOD_COUNT] = {0}, /* any method that MCP does not define */
};

/* NULL if this server does not have the method in the call's era. */
static sdk_method *find_method(const struct mcp_call *call, const struct rpc_method *method)
{
    const struct mcp_server *server = call->session->server;
    const struct method *row = &methods[rpc_method_id(method)];
    if (revision_is_modern(call->revision) && !rpc_method_has(method, RPC_IN_MODERN))
        return NULL;
    if (row->run == sdk_complete && !completes(server))
        return NULL;
    return row->needs & ~needs_met(server) ? NULL : row->run;
}

bool sdk_needs_handler(const struct mcp_server *server, const struct rpc_message *message)
{
    bool makes_rows = server->more_tools || server->more_resources || server->more_prompts;
    return methods[rpc_method_id(message->method)].runs_handler ||
           (rpc_method_has(message->method, RPC_IS_PAGED) && makes_rows);
}

static void refuse_incomplete_meta(struct mcp_call *call)
{
    sdk_refuse(call, RPC_INVALID_PARAMS,
               "_meta must hold " META_PROTOCOL_VERSION " and " META_CLIENT_CAPABILITIES);
}

static void choose_revision(struct mcp_call *call)
{
    json_t *version = json_object_get(call->meta, META_PROTOCOL_VERSION);
    const json_t *client_capabilities = json_object_get(call->meta, META_CLIENT_CAPABILITIES);
    call->revision = version || client_capabilities ? REVISION_LATEST : call->session->handshake;
    if (revision_is_legacy(call->revision))
        return;
    const char *latest = revision_name(REVISION_LATEST);
    if (json_is_string(version) && !rpc_equals(version, latest)) {
        sdk_refuse(call, RPC_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_object_set_new(call->error, "data",
                            json_pack("{s:[s], s:O}", "supported", latest, "requested", version));
    } else if (!json_is_string(version) || !json_is_object(client_capabilities)) {
        refuse_incomplete_meta(call);
    }
}

/* A plugin's tables may depend on its user's secrets, so nothing is offered to shared caches. */
static json_t *with_modern_fields(const struct mcp_call *call, const struct rpc_method *method,
                                  json_t *result)
{
    if (!result || revision_is_legacy(call->revision))
        return result;
    int failed = json_object_set_new_nocheck(
        result, "resultType", json_string(call->input_requests ? "input_required" : "complete"));
    if (!json_object_get(result, "_meta"))
        failed |= json_object_set_new_nocheck(result, "_meta", json_object());
    failed |= json_object_set_new_nocheck(json_object_get(result, "_meta"), META_SERVER_INFO,
                                          identity(call->session->server));
    if (rpc_method_has(method, RPC_IS_CACHEABLE) && !call->input_requests)
        failed |= json_object_update_new(
            result, json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
    if (!failed)
        return result;
    json_decref(result);
    return NULL;
}

static json_t *run_method(struct mcp_call *call, const struct rpc_message *request)
{
    const struct rpc_method *method = request->method;
    choose_revision(call);
    if (call->error)
        return NULL;
    sdk_method *run = find_method(call, method);
    if (!run)
        return sdk_refuse(call, RPC_METHOD_NOT_FOUND, "Method not found: %.200s",
                          rpc_member_text(request->tree, "method"));
    if (!rpc_method_has(method, RPC_IN_LEGACY) && revision_is_legacy(call->revision)) {
        refuse_incomplete_meta(call);
        return NULL;
    }
    const json_t *cursor = json_object_get(call->params, "cursor");
    if (rpc_method_has(method, RPC_IS_PAGED) && cursor && !json_is_null(cursor))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid cursor: this list has one page");
    json_t *result = run(call);
    if (call->input_requests && !call->error)
        result = sdk_server_requests_result(call);
    return with_modern_fields(call, method, result);
}

bool sdk_is_id(const json_t *value)
{
    return json_is_string(value) || sdk_is_whole(value);
}

void sdk_notify(struct sdk_session *session, enum rpc_method_id method, json_t *params)
{
    sdk_send(&session->connection,
             params ? rpc_request(NULL, rpc_methods[method].name, params) : NULL);
    json_decref(params);
}

/* JSON-RPC gives an unreadable request the ID null; from 2025-11-25 on, MCP leaves it out. */
static json_t *error_reply(const struct sdk_session *session, json_t *id, json_t *error)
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
    json_t *reply = call->error ? error_reply(call->session, call->id, call->error)
                                : rpc_result_reply(call->id, result);
    if (!reply)
        sdk_disconnect(&call->session->connection, ENOMEM);
    return reply;
}

json_t *sdk_answer(struct sdk_session *session, const struct rpc_message *message, int wake)
{
    bool has_fault = message->fault != RPC_FAULT_NONE;
    if (has_fault ? !rpc_message_wants_error(message) : message->kind != RPC_REQUEST)
        return NULL;
    struct mcp_call call = {
        .wake = wake,
        .session = session,
        .id = message->id,
        .params = message->params,
        .meta = json_object_get(message->params, "_meta"),
    };
    json_t *result = NULL;
    LIST_INSERT_HEAD(&session->calls, &call, link);
    if (has_fault)
        call.error = rpc_fault_error(message);
    else if (!sdk_is_id(call.id))
        sdk_refuse(&call, RPC_INVALID_REQUEST, "A request's id is a string or an integer");
    else
        result = run_method(&call, message);
    LIST_REMOVE(&call, link);
    json_t *reply = call.is_cancelled ? NULL : reply_to(&call, result);
    json_decref(result);
    sdk_call_free(&call);
    return reply;
}
