/* Logs for the client. A legacy one sets a level for its session, a modern one for each request. */
#include "lib/base/problem.h"
#include "plugins/sdk/sdk.h"

static const char *const level_names[] = {
    [MCP_LOG_DEBUG] = "debug",   [MCP_LOG_INFO] = "info",
    [MCP_LOG_NOTICE] = "notice", [MCP_LOG_WARNING] = "warning",
    [MCP_LOG_ERROR] = "error",   [MCP_LOG_CRITICAL] = "critical",
    [MCP_LOG_ALERT] = "alert",   [MCP_LOG_EMERGENCY] = "emergency",
};

/* One past the highest level if it is none. */
static size_t level_named(const json_t *name)
{
    size_t level = 0;
    while (level < COUNT(level_names) && !rpc_equals(name, level_names[level]))
        level++;
    return level;
}

json_t *sdk_set_log_level(struct mcp_call *call)
{
    size_t level = level_named(json_object_get(call->params, "level"));
    if (level == COUNT(level_names))
        return sdk_refuse(call, RPC_INVALID_PARAMS,
                          "level must be one of syslog's, from debug to emergency");
    call->session->log_level = (enum mcp_level)level;
    return json_object();
}

static bool is_wanted(const struct mcp_call *call, enum mcp_level level)
{
    if (revision_is_modern(call->revision))
        return level >= level_named(json_object_get(call->meta, META_LOG_LEVEL));
    return level >= call->session->log_level;
}

void mcp_log(struct mcp_call *call, enum mcp_level level, const char *format, ...)
{
    struct sdk_session *session = call->session;
    va_list arguments;
    va_start(arguments, format);
    json_t *text = sdk_format(format, arguments);
    va_end(arguments);
    if (!text)
        return;
    const char *name = level_names[level <= MCP_LOG_EMERGENCY ? level : MCP_LOG_EMERGENCY];
    if (!session->server->logging)
        (void)fprintf(stderr, "%s: %s\n", name, json_string_value(text));
    pthread_mutex_lock(&session->lock);
    if (session->server->logging && !call->is_cancelled && is_wanted(call, level))
        sdk_notify(session, "notifications/message",
                   json_pack("{s:s, s:O}", "level", name, "data", text));
    pthread_mutex_unlock(&session->lock);
    json_decref(text);
}
