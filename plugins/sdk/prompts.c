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

static void take_for_completion(struct sdk_survey *survey, const struct mcp_prompt *prompt)
{
    for (const struct mcp_field *field = prompt->arguments; field && field->name; field++) {
        if (strcmp(field->name, survey->completed) == 0) {
            survey->run = field->complete;
            survey->detail = sdk_field_choices(field);
            return;
        }
    }
}

void mcp_offer_prompt(struct mcp_call *call, const struct mcp_prompt *prompt)
{
    struct sdk_survey *survey = &call->survey;
    if (!sdk_call_takes_offer(call, MCP_PROMPTS) || survey->is_found)
        return;
    if (!prompt->name) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A prompt was offered without a .name");
        return;
    }
    if (survey->rows && json_array_append_new(survey->rows, describe(prompt)) != 0)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "The row of %s has broken UTF-8, or memory ran out",
                   prompt->name);
    survey->is_found = !survey->rows && strcmp(prompt->name, call->subject) == 0;
    if (survey->is_found && survey->completed) {
        take_for_completion(survey, prompt);
    } else if (survey->is_found) {
        survey->run = prompt->run;
        survey->detail = json_string(prompt->description);
        if (!sdk_fields_check(prompt->arguments, call->arguments, &survey->fault))
            sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid arguments: %s", survey->fault.text);
    }
}

json_t *sdk_prompts_list(struct mcp_call *call)
{
    call->survey.rows = json_array();
    if (!call->survey.rows || !sdk_call_survey(call, MCP_PROMPTS))
        return NULL;
    return json_pack("{s:O}", "prompts", call->survey.rows);
}

json_t *sdk_prompts_get(struct mcp_call *call)
{
    if (!sdk_call_read_name_and_arguments(call) || !sdk_call_survey(call, MCP_PROMPTS))
        return NULL;
    if (!call->survey.is_found)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown prompt: %.200s", call->subject);
    if (!sdk_call_run(call, CALL_PROMPT, call->survey.run))
        return NULL;
    return json_pack("{s:O*, s:O}", "description", call->survey.detail, "messages", call->content);
}
