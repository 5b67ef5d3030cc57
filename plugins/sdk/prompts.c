#include "plugins/sdk/sdk.h"

#include <string.h>

static json_t *describe(const struct mcp_prompt *prompt)
{
    json_t *arguments = json_array();
    for (const struct mcp_field *field = prompt->arguments; field && field->name; field++)
        arguments = sdk_appended(arguments,
                                 json_pack("{s:s, s:s*, s:b}", "name", field->name, "description",
                                           field->description, "required", !field->optional));
    return json_pack("{s:s, s:s*, s:s*, s:o}", "name", prompt->name, "title", prompt->title,
                     "description", prompt->description, "arguments", arguments);
}

json_t *sdk_prompts_list(struct mcp_call *call)
{
    json_t *list = json_array();
    for (const struct mcp_prompt *prompt = call->session->server->prompts; prompt->name; prompt++)
        list = sdk_appended(list, describe(prompt));
    return json_pack("{s:o}", "prompts", list);
}

json_t *sdk_prompts_get(struct mcp_call *call)
{
    if (!sdk_call_read_name_and_arguments(call))
        return NULL;
    const struct mcp_prompt *prompt = call->session->server->prompts;
    while (prompt->name && strcmp(prompt->name, call->subject) != 0)
        prompt++;
    if (!prompt->name)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown prompt: %.200s", call->subject);
    struct sdk_fault fault;
    if (!sdk_fields_check(prompt->arguments, call->arguments, &fault))
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid arguments: %s", fault.text);
    if (!sdk_call_run(call, CALL_PROMPT, prompt->run))
        return NULL;
    return json_pack("{s:s*, s:O}", "description", prompt->description, "messages", call->content);
}
