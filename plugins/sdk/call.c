/* What a handler reads from its call, and how the call fails. */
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

bool sdk_call_run(struct mcp_call *call, enum call_kind kind, mcp_handler *handler)
{
    if (!handler) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "The row of %s has no .run", call->subject);
        return false;
    }
    call->kind = kind;
    call->content = json_array();
    call->session->running = call;
    handler(call);
    call->session->running = NULL;
    return !call->error && !call->is_cancelled;
}

const char *mcp_subject(const struct mcp_call *call)
{
    return call->subject;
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
