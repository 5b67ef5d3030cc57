#include "plugins/sdk/sdk.h"

#include <string.h>

static json_t *annotations_of(unsigned hints)
{
    if (!hints)
        return NULL;
    return json_pack("{s:b, s:b, s:b, s:b}", "readOnlyHint", !!(hints & MCP_READ_ONLY),
                     "destructiveHint", !(hints & (MCP_READ_ONLY | MCP_ADDITIVE)), "idempotentHint",
                     !!(hints & (MCP_READ_ONLY | MCP_IDEMPOTENT)), "openWorldHint",
                     !(hints & MCP_CLOSED_WORLD));
}

static json_t *describe(const struct mcp_tool *tool)
{
    json_t *results = tool->results ? sdk_fields_schema(tool->results) : NULL;
    if (tool->results && !results)
        return NULL;
    return json_pack("{s:s, s:s*, s:s*, s:o, s:o*, s:o*}", "name", tool->name, "title", tool->title,
                     "description", tool->description, "inputSchema",
                     sdk_fields_schema(tool->arguments), "outputSchema", results, "annotations",
                     annotations_of(tool->hints));
}

json_t *sdk_tools_list(struct mcp_call *call)
{
    json_t *list = json_array();
    for (const struct mcp_tool *tool = call->session->server->tools; tool->name; tool++) {
        list = sdk_appended(list, describe(tool));
        if (!list)
            return sdk_refuse(call, RPC_INTERNAL_ERROR,
                              "The row of %s has a .schema that is no JSON object, or broken UTF-8",
                              tool->name);
    }
    return json_pack("{s:o}", "tools", list);
}

static json_t *failure(struct mcp_call *call)
{
    return json_pack("{s:[{s:s, s:O}], s:b}", "content", "type", "text", "text", call->tool_failure,
                     "isError", true);
}

/* From 2025-11-25 on, wrong arguments are the tool's failure, which lets the model try again. */
static json_t *refuse_arguments(struct mcp_call *call, const struct sdk_fault *fault)
{
    if (call->revision < REVISION_2025_11_25)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Invalid arguments: %s", fault->text);
    mcp_error(call, "Invalid arguments: %s", fault->text);
    return failure(call);
}

static json_t *success(struct mcp_call *call, const struct mcp_tool *tool)
{
    struct sdk_fault fault = {"mcp_structured was not called"};
    if (tool->results &&
        (!call->structured || !sdk_fields_check(tool->results, call->structured, &fault)))
        return sdk_refuse(call, RPC_INTERNAL_ERROR,
                          "The result of %s does not fit its .results: %s", tool->name, fault.text);
    if (call->structured && json_array_size(call->content) == 0) {
        struct buffer text = {0};
        bool is_dumped = rpc_dump(&text, call->structured);
        if (is_dumped)
            mcp_text(call, "%s", text.bytes);
        buffer_free(&text);
        if (!is_dumped)
            return NULL;
    }
    return json_pack("{s:O, s:O*}", "content", call->content, "structuredContent",
                     call->structured);
}

json_t *sdk_tools_call(struct mcp_call *call)
{
    if (!sdk_call_read_name_and_arguments(call))
        return NULL;
    const struct mcp_tool *tool = call->session->server->tools;
    while (tool->name && strcmp(tool->name, call->subject) != 0)
        tool++;
    if (!tool->name)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown tool: %.200s", call->subject);
    struct sdk_fault fault;
    if (!sdk_fields_check(tool->arguments, call->arguments, &fault))
        return refuse_arguments(call, &fault);
    if (!sdk_call_run(call, CALL_TOOL, tool->run))
        return NULL;
    return call->tool_failure ? failure(call) : success(call, tool);
}
