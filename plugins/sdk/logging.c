/* Logs for the client. A legacy one sets a level for its session, a modern one for each request. */
#include "plugins/sdk/sdk.h"

_Static_assert(MCP_LOG_DEBUG == 0 && MCP_LOG_EMERGENCY == 7, "numbered as by rpc_log_level");

json_t *sdk_set_log_level(struct mcp_call *call)
{
    int level = rpc_log_level(json_object_get(call->params, "level"));
    if (level < 0)
        return sdk_refuse(call, RPC_INVALID_PARAMS,
                          "level must be one of syslog's, from debug to emergency");
    call->session->log_level = (enum mcp_level)level;
    return json_object();
}

static bool is_wanted(const struct mcp_call *call, enum mcp_level level)
{
    int lowest = revision_is_modern(call->revision)
                     ? rpc_log_level(json_object_get(call->meta, META_LOG_LEVEL))
                     : (int)call->session->log_level;
    return lowest >= 0 && (int)level >= lowest;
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
    const char *name =
        rpc_log_level_name(level <= MCP_LOG_EMERGENCY ? (int)level : MCP_LOG_EMERGENCY);
    if (!session->server->logging)
        (void)fprintf(stderr, "%s: %s\n", name, json_string_value(text));
    pthread_mutex_lock(&session->lock);
    if (session->server->logging && !call->is_cancelled && is_wanted(call, level))
        sdk_notify(session, NOTIFY_MESSAGE, json_pack("{s:s, s:O}", "level", name, "data", text));
    pthread_mutex_unlock(&session->lock);
    json_decref(text);
}
