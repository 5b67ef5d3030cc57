/* A call: how its handler runs, what that reads from it, and how it fails. */
#include "plugins/sdk/sdk.h"

static void set_error(struct mcp_call *call, enum rpc_code code, json_t *message)
{
    if (!call->error)
        call->error = json_pack("{s:i, s:O}", "code", code, "message", message);
    json_decref(message);
}

json_t *sdk_refuse(struct mcp_call *call, enum rpc_code code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(call, code, sdk_format(format, arguments));
    va_end(arguments);
    return NULL;
}

void mcp_error(struct mcp_call *call, const char *format, ...)
{
    if (call->input_requests) /* mcp_ask gave NULL for a pending answer, which is no failure. */
        return;
    va_list arguments;
    va_start(arguments, format);
    json_t *message = sdk_format(format, arguments);
    va_end(arguments);
    /* Without content there can be no result, even if no memory is left to say why. */
    json_decref(call->content);
    call->content = NULL;
    if (call->kind != CALL_TOOL)
        set_error(call, RPC_INTERNAL_ERROR, message);
    else if (call->tool_failure)
        json_decref(message);
    else
        call->tool_failure = message;
}

bool sdk_call_read_name_and_arguments(struct mcp_call *call)
{
    json_t *arguments = json_object_get(call->params, "arguments");
    call->subject = rpc_c_string(json_object_get(call->params, "name"));
    if (!call->subject)
        sdk_refuse(call, RPC_INVALID_PARAMS, "name must be a string");
    else if (!arguments || json_is_null(arguments))
        call->arguments = json_object();
    else if (json_is_object(arguments))
        call->arguments = json_incref(arguments);
    else
        sdk_refuse(call, RPC_INVALID_PARAMS, "arguments must be an object");
    return call->arguments;
}

static void run_unlocked(struct mcp_call *call, mcp_handler *handler)
{
    pthread_mutex_unlock(&call->session->lock);
    handler(call);
    pthread_mutex_lock(&call->session->lock);
}

bool sdk_call_run(struct mcp_call *call, enum call_kind kind, mcp_handler *handler)
{
    if (!handler) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "The row of %s has no .run", call->subject);
        return false;
    }
    call->kind = kind;
    call->content = json_array();
    if (sdk_server_requests_resume(call))
        run_unlocked(call, handler);
    return !call->error && !call->is_cancelled && !call->input_requests;
}

bool sdk_call_scan_rows(struct mcp_call *call, enum mcp_list list)
{
    const struct mcp_server *server = call->session->server;
    mcp_handler *more = NULL;
    call->scan.list = list;
    call->scan.is_open = true;
    switch (list) {
    case MCP_TOOLS:
        for (const struct mcp_tool *row = server->tools; row && row->name; row++)
            mcp_offer_tool(call, row);
        more = server->more_tools;
        break;
    case MCP_RESOURCES:
        for (const struct mcp_resource *row = server->resources; row && row->uri; row++)
            mcp_offer_resource(call, row);
        more = server->more_resources;
        break;
    case MCP_PROMPTS:
        for (const struct mcp_prompt *row = server->prompts; row && row->name; row++)
            mcp_offer_prompt(call, row);
        more = server->more_prompts;
        break;
    }
    if (more && !call->scan.is_found)
        run_unlocked(call, more);
    call->scan.is_open = false;
    return !call->error && !call->is_cancelled;
}

bool sdk_call_accepts_row(struct mcp_call *call, enum mcp_list list)
{
    if (!call->scan.is_open || call->scan.list != list)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A row was offered outside the .more_ of its list");
    return !call->error;
}

void sdk_call_cancel(struct mcp_call *call)
{
    call->is_cancelled = true;
    sdk_wake(call);
}

void sdk_call_free(struct mcp_call *call)
{
    const struct sdk_row_scan *scan = &call->scan;
    json_t *owned[] = {call->arguments, call->content, call->structured,     call->tool_failure,
                       call->error,     call->answers, call->input_requests, call->response,
                       scan->rows,      scan->names,   scan->result_schema,  scan->detail};
    for (size_t i = 0; i < sizeof owned / sizeof(json_t *); i++)
        json_decref(owned[i]);
}

const char *mcp_subject(const struct mcp_call *call)
{
    return call->scan.completed ? call->scan.completed : call->subject;
}

json_t *mcp_argument(const struct mcp_call *call, const char *name)
{
    json_t *value = json_object_get(call->arguments, name);
    return json_is_null(value) ? NULL : value;
}

const char *mcp_string(const struct mcp_call *call, const char *name, const char *fallback)
{
    const char *text = json_string_value(mcp_argument(call, name));
    return text ? text : fallback;
}

long long mcp_integer(const struct mcp_call *call, const char *name, long long fallback)
{
    const json_t *value = mcp_argument(call, name);
    if (!sdk_is_whole(value))
        return fallback;
    return json_is_integer(value) ? json_integer_value(value) : (long long)json_real_value(value);
}

double mcp_number(const struct mcp_call *call, const char *name, double fallback)
{
    const json_t *value = mcp_argument(call, name);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

bool mcp_boolean(const struct mcp_call *call, const char *name, bool fallback)
{
    const json_t *value = mcp_argument(call, name);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}
