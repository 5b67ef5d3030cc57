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

static void select_for_completion(struct sdk_row_scan *scan, const struct mcp_prompt *prompt)
{
    for (const struct mcp_field *field = prompt->arguments; field && field->name; field++) {
        if (strcmp(field->name, scan->completed) == 0) {
            scan->run = field->complete;
            scan->detail = sdk_field_choices(field);
            return;
        }
    }
}

void mcp_offer_prompt(struct mcp_call *call, const struct mcp_prompt *prompt)
{
    struct sdk_row_scan *scan = &call->scan;
    if (!sdk_call_accepts_row(call, MCP_PROMPTS) || scan->is_found)
        return;
    if (!prompt->name) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A prompt was offered without a .name");
        return;
    }
    if (scan->rows && json_array_append_new(scan->rows, describe(prompt)) != 0)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "The row of %s has broken UTF-8, or memory ran out",
                   prompt->name);
    scan->is_found = !scan->rows && strcmp(prompt->name, call->subject) == 0;
    if (scan->is_found && scan->completed) {
        select_for_completion(scan, prompt);
    } else if (scan->is_found) {
        scan->run = prompt->run;
        scan->detail = json_string(prompt->description);
        if (!sdk_fields_check(prompt->arguments, call->arguments, &scan->fault))
            sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid arguments: %s", scan->fault.text);
    }
}

json_t *sdk_prompts_list(struct mcp_call *call)
{
    call->scan.rows = json_array();
    if (!call->scan.rows || !sdk_call_scan_rows(call, MCP_PROMPTS))
        return NULL;
    return json_pack("{s:O}", "prompts", call->scan.rows);
}

json_t *sdk_prompts_get(struct mcp_call *call)
{
    if (!sdk_call_read_name_and_arguments(call) || !sdk_call_scan_rows(call, MCP_PROMPTS))
        return NULL;
    if (!call->scan.is_found)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown prompt: %.200s", call->subject);
    if (!sdk_call_run(call, CALL_PROMPT, call->scan.run))
        return NULL;
    return json_pack("{s:O*, s:O}", "description", call->scan.detail, "messages", call->content);
}
