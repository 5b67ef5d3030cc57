/* From a message to its reply, in either era of MCP. */
#include "plugins/sdk/sdk.h"

#include <errno.h>

static json_t *identity(const struct mcp_server *server)
{
    return json_pack("{s:s, s:s}", "name", server->name ? server->name : "plugin", "version",
                     server->version ? server->version : "0");
}

static json_t *capabilities(const struct mcp_server *server)
{
    return json_pack("{s:o*, s:o*, s:o*}", "tools", server->tools ? json_object() : NULL,
                     "resources", server->resources ? json_object() : NULL, "prompts",
                     server->prompts ? json_object() : NULL);
}

static json_t *initialize(struct mcp_call *call)
{
    struct sdk_session *session = call->session;
    const json_t *wanted = json_object_get(call->params, "protocolVersion");
    if (!json_is_string(wanted))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "protocolVersion must be a string");
    enum revision revision = revision_named(wanted);
    session->handshake = revision_is_legacy(revision) ? revision : REVISION_LAST_LEGACY;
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

/* The tables never change, so a subscription is granted nothing and closed at once. */
static json_t *subscribe(struct mcp_call *call)
{
    static const char key[] = META_SUBSCRIPTION_ID;
    sdk_notify(call->session, "notifications/subscriptions/acknowledged",
               json_pack("{s:{s:O}, s:{}}", "_meta", key, call->id, "notifications"));
    return json_pack("{s:{s:O}}", "_meta", key, call->id);
}

enum trait {
    LEGACY_ONLY = 1 << 0,
    MODERN_ONLY = 1 << 1,
    CACHEABLE = 1 << 2,
    PAGED = 1 << 3,
    NEEDS_TOOLS = 1 << 4,
    NEEDS_RESOURCES = 1 << 5,
    NEEDS_PROMPTS = 1 << 6,
};

static const struct method {
    const char *name;
    sdk_method *run;
    unsigned traits;
} methods[] = {
    {"tools/call", sdk_tools_call, NEEDS_TOOLS},
    {"tools/list", sdk_tools_list, NEEDS_TOOLS | CACHEABLE | PAGED},
    {"resources/read", sdk_resources_read, NEEDS_RESOURCES | CACHEABLE},
    {"resources/list", sdk_resources_list, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"resources/templates/list", sdk_resources_list_templates, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"prompts/get", sdk_prompts_get, NEEDS_PROMPTS},
    {"prompts/list", sdk_prompts_list, NEEDS_PROMPTS | CACHEABLE | PAGED},
    {"initialize", initialize, LEGACY_ONLY},
    {"ping", ping, LEGACY_ONLY},
    {"server/discover", discover, MODERN_ONLY | CACHEABLE},
    {"subscriptions/listen", subscribe, MODERN_ONLY},
    {0},
};

static const struct method *find_method(const struct mcp_call *call, const json_t *name)
{
    const struct mcp_server *server = call->session->server;
    unsigned ruled_out = (revision_is_modern(call->revision) ? LEGACY_ONLY : 0U) |
                         (server->tools ? 0U : NEEDS_TOOLS) |
                         (server->resources ? 0U : NEEDS_RESOURCES) |
                         (server->prompts ? 0U : NEEDS_PROMPTS);
    for (const struct method *method = methods; method->name; method++)
        if (rpc_equals(name, method->name) && !(method->traits & ruled_out))
            return method;
    return NULL;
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
    int failed = json_object_set_new_nocheck(result, "resultType", json_string("complete"));
    if (!json_object_get(result, "_meta"))
        failed |= json_object_set_new_nocheck(result, "_meta", json_object());
    failed |= json_object_set_new_nocheck(json_object_get(result, "_meta"), META_SERVER_INFO,
                                          identity(call->session->server));
    if (traits & CACHEABLE)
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
    return with_modern_fields(call, method->traits, method->run(call));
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

json_t *sdk_answer(struct sdk_session *session, json_t *message)
{
    struct mcp_call call = {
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
    json_t *result = is_request ? run_method(&call, method)
                                : sdk_refuse(&call, RPC_INVALID_REQUEST,
                                             "A request is an object with \"jsonrpc\": \"2.0\", a "
                                             "method, and a string or integer id");
    json_t *reply = call.is_cancelled ? NULL : reply_to(&call, result);
    json_t *owned[] = {result,          call.arguments,    call.content,
                       call.structured, call.tool_failure, call.error};
    for (size_t i = 0; i < sizeof owned / sizeof(json_t *); i++)
        json_decref(owned[i]);
    return reply;
}
