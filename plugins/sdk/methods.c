/* JSON-RPC, and the two eras of MCP: a handshake for the session, or a revision in each request. */
#include "plugins/sdk/session.h"

#include <errno.h>

static const char revision_names[][sizeof "YYYY-MM-DD"] = {
    [REVISION_2024_11_05] = "2024-11-05", [REVISION_2025_03_26] = "2025-03-26",
    [REVISION_2025_06_18] = "2025-06-18", [REVISION_2025_11_25] = "2025-11-25",
    [REVISION_2026_07_28] = "2026-07-28",
};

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
    struct session *session = call->session;
    const json_t *wanted = json_object_get(call->params, "protocolVersion");
    if (!json_is_string(wanted))
        return mcp_refuse(call, ERROR_INVALID_PARAMS, "protocolVersion must be a string");
    session->handshake = LAST_WITH_HANDSHAKE;
    for (enum revision revision = 0; revision <= LAST_WITH_HANDSHAKE; revision++)
        if (mcp_equals(wanted, revision_names[revision]))
            session->handshake = revision;
    return json_pack("{s:s, s:o, s:o, s:s*}", "protocolVersion", revision_names[session->handshake],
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
    return json_pack("{s:[s], s:o, s:s*}", "supportedVersions", revision_names[LATEST_REVISION],
                     "capabilities", capabilities(server), "instructions", server->instructions);
}

/* The tables never change, so a subscription is granted nothing and closed at once. */
static json_t *subscribe(struct mcp_call *call)
{
    static const char key[] = META_PREFIX "subscriptionId";
    mcp_notify(call->session, "notifications/subscriptions/acknowledged",
               json_pack("{s:{s:O}, s:{}}", "_meta", key, call->id, "notifications"));
    return json_pack("{s:{s:O}}", "_meta", key, call->id);
}

enum trait {
    HANDSHAKE_ONLY = 1 << 0,
    STATELESS_ONLY = 1 << 1,
    CACHEABLE = 1 << 2,
    PAGED = 1 << 3,
    NEEDS_TOOLS = 1 << 4,
    NEEDS_RESOURCES = 1 << 5,
    NEEDS_PROMPTS = 1 << 6,
};

static const struct method {
    const char *name;
    mcp_method *run;
    unsigned traits;
} methods[] = {
    {"tools/call", mcp_tools_call, NEEDS_TOOLS},
    {"tools/list", mcp_tools_list, NEEDS_TOOLS | CACHEABLE | PAGED},
    {"resources/read", mcp_resources_read, NEEDS_RESOURCES | CACHEABLE},
    {"resources/list", mcp_resources_list, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"resources/templates/list", mcp_resources_list_templates, NEEDS_RESOURCES | CACHEABLE | PAGED},
    {"prompts/get", mcp_prompts_get, NEEDS_PROMPTS},
    {"prompts/list", mcp_prompts_list, NEEDS_PROMPTS | CACHEABLE | PAGED},
    {"initialize", initialize, HANDSHAKE_ONLY},
    {"ping", ping, HANDSHAKE_ONLY},
    {"server/discover", discover, STATELESS_ONLY | CACHEABLE},
    {"subscriptions/listen", subscribe, STATELESS_ONLY},
    {0},
};

static const struct method *find_method(const struct mcp_call *call, const json_t *name)
{
    const struct mcp_server *server = call->session->server;
    unsigned ruled_out = (call->revision > LAST_WITH_HANDSHAKE ? HANDSHAKE_ONLY : 0U) |
                         (server->tools ? 0U : NEEDS_TOOLS) |
                         (server->resources ? 0U : NEEDS_RESOURCES) |
                         (server->prompts ? 0U : NEEDS_PROMPTS);
    for (const struct method *method = methods; method->name; method++)
        if (mcp_equals(name, method->name) && !(method->traits & ruled_out))
            return method;
    return NULL;
}

static void refuse_incomplete_meta(struct mcp_call *call)
{
    mcp_refuse(call, ERROR_INVALID_PARAMS,
               "_meta must hold " META_PREFIX "protocolVersion and " META_PREFIX
               "clientCapabilities");
}

static void choose_revision(struct mcp_call *call)
{
    json_t *version = json_object_get(call->meta, META_PREFIX "protocolVersion");
    const json_t *abilities = json_object_get(call->meta, META_PREFIX "clientCapabilities");
    call->revision = version || abilities ? LATEST_REVISION : call->session->handshake;
    if (call->revision <= LAST_WITH_HANDSHAKE)
        return;
    const char *latest = revision_names[LATEST_REVISION];
    if (json_is_string(version) && !mcp_equals(version, latest)) {
        mcp_refuse(call, ERROR_UNSUPPORTED_VERSION, "Unsupported protocol version");
        json_object_set_new(call->error, "data",
                            json_pack("{s:[s], s:O}", "supported", latest, "requested", version));
    } else if (!json_is_string(version) || !json_is_object(abilities)) {
        refuse_incomplete_meta(call);
    }
}

/* A plugin's tables may depend on its user's secrets, so nothing is offered to shared caches. */
static json_t *with_stateless_fields(const struct mcp_call *call, unsigned traits, json_t *result)
{
    if (!result || call->revision <= LAST_WITH_HANDSHAKE)
        return result;
    int failed = json_object_set_new_nocheck(result, "resultType", json_string("complete"));
    if (!json_object_get(result, "_meta"))
        failed |= json_object_set_new_nocheck(result, "_meta", json_object());
    failed |=
        json_object_set_new_nocheck(json_object_get(result, "_meta"), META_PREFIX "serverInfo",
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
        return mcp_refuse(call, ERROR_INVALID_PARAMS, "params must be an object");
    choose_revision(call);
    if (call->error)
        return NULL;
    const struct method *method = find_method(call, name);
    if (!method)
        return mcp_refuse(call, ERROR_METHOD_NOT_FOUND, "Method not found: %.200s",
                          json_string_value(name));
    if ((method->traits & STATELESS_ONLY) && call->revision <= LAST_WITH_HANDSHAKE) {
        refuse_incomplete_meta(call);
        return NULL;
    }
    const json_t *cursor = json_object_get(call->params, "cursor");
    if ((method->traits & PAGED) && cursor && !json_is_null(cursor))
        return mcp_refuse(call, ERROR_INVALID_PARAMS, "Invalid cursor: this list has one page");
    return with_stateless_fields(call, method->traits, method->run(call));
}

bool mcp_is_id(const json_t *value)
{
    return json_is_string(value) || mcp_is_whole(value);
}

void mcp_notify(struct session *session, const char *method, json_t *params)
{
    mcp_stream_send(&session->stream, json_pack("{s:s, s:s, s:o}", "jsonrpc", "2.0", "method",
                                                method, "params", params));
}

/* JSON-RPC gives an unreadable request the ID null; from 2025-11-25 on, MCP leaves it out. */
json_t *mcp_error_reply(const struct session *session, json_t *id, json_t *error)
{
    if (!mcp_is_id(id))
        id = session->handshake < REVISION_2025_11_25 ? json_null() : NULL;
    return json_pack("{s:s, s:O*, s:O}", "jsonrpc", "2.0", "id", id, "error", error);
}

static json_t *reply_to(struct mcp_call *call, json_t *result)
{
    if (!result)
        mcp_refuse(call, ERROR_INTERNAL,
                   "The plugin ran out of memory, or its tables hold invalid text");
    json_t *reply = call->error ? mcp_error_reply(call->session, call->id, call->error)
                                : json_pack("{s:s, s:O, s:O}", "jsonrpc", "2.0", "id", call->id,
                                            "result", result);
    if (!reply)
        mcp_stream_fail(&call->session->stream, ENOMEM);
    return reply;
}

json_t *mcp_answer(struct session *session, json_t *message)
{
    struct mcp_call call = {
        .session = session,
        .id = json_object_get(message, "id"),
        .params = json_object_get(message, "params"),
    };
    call.meta = json_object_get(call.params, "_meta");
    const json_t *method = json_object_get(message, "method");
    bool is_notification = json_is_string(method) && !call.id;
    bool is_response =
        !method && (json_object_get(message, "result") || json_object_get(message, "error"));
    if (is_notification || is_response)
        return NULL;

    bool is_request = mcp_equals(json_object_get(message, "jsonrpc"), "2.0") &&
                      json_is_string(method) && mcp_is_id(call.id);
    json_t *result = is_request ? run_method(&call, method)
                                : mcp_refuse(&call, ERROR_INVALID_REQUEST,
                                             "A request is an object with \"jsonrpc\": \"2.0\", a "
                                             "method, and a string or integer id");
    json_t *reply = call.is_cancelled ? NULL : reply_to(&call, result);
    json_t *owned[] = {result,          call.arguments,    call.content,
                       call.structured, call.tool_failure, call.error};
    for (size_t i = 0; i < sizeof owned / sizeof(json_t *); i++)
        json_decref(owned[i]);
    return reply;
}
