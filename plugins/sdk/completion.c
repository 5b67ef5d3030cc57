/* Suggestions for a prompt's argument or a template's value, while the user types it. */
#include "plugins/sdk/sdk.h"

#include <string.h>

enum {
    MOST_SUGGESTIONS = 100
};

void mcp_suggest(struct mcp_call *call, const char *value)
{
    if (call->kind != CALL_COMPLETION) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "mcp_suggest was called outside a .complete");
        return;
    }
    const char *typed = mcp_string(call, call->scan.completed, "");
    if (!value || strncasecmp(value, typed, strlen(typed)) != 0)
        return;
    if (++call->suggestions <= MOST_SUGGESTIONS)
        call->content = sdk_appended(call->content, sdk_utf8_string(value));
}

static void suggest_choices(struct mcp_call *call)
{
    for (size_t i = 0; i < json_array_size(call->scan.detail); i++)
        mcp_suggest(call, json_string_value(json_array_get(call->scan.detail, i)));
}

json_t *sdk_complete(struct mcp_call *call)
{
    const json_t *reference = json_object_get(call->params, "ref");
    const json_t *argument = json_object_get(call->params, "argument");
    const json_t *type = json_object_get(reference, "type");
    json_t *typed = json_object_get(argument, "value");
    bool is_prompt = rpc_equals(type, "ref/prompt");
    call->subject = rpc_c_string(json_object_get(reference, is_prompt ? "name" : "uri"));
    call->scan.completed = rpc_c_string(json_object_get(argument, "name"));
    if (!call->subject || !(is_prompt || rpc_equals(type, "ref/resource")))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "ref must name a prompt or a resource");
    if (!call->scan.completed || !rpc_c_string(typed))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "argument must have a name and a value");

    json_t *others = json_object_get(json_object_get(call->params, "context"), "arguments");
    call->arguments = json_is_object(others) ? json_copy(others) : json_object();
    if (json_object_set(call->arguments, call->scan.completed, typed) != 0 ||
        !sdk_call_scan_rows(call, is_prompt ? MCP_PROMPTS : MCP_RESOURCES))
        return NULL;
    if (!call->scan.is_found)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown %s: %.200s",
                          is_prompt ? "prompt" : "template", call->subject);
    if (!sdk_call_run(call, CALL_COMPLETION, call->scan.run ? call->scan.run : suggest_choices))
        return NULL;
    return json_pack("{s:{s:O, s:I, s:b}}", "completion", "values", call->content, "total",
                     (json_int_t)call->suggestions, "hasMore",
                     call->suggestions > MOST_SUGGESTIONS);
}
