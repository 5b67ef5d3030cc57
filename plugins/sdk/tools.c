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

/* NULL for text that is no JSON object. */
static json_t *schema_from(const char *text, const struct mcp_field *fields)
{
    if (!text)
        return sdk_fields_schema(fields);
    json_t *schema = json_loads(text, 0, NULL);
    if (json_is_object(schema))
        return schema;
    json_decref(schema);
    return NULL;
}

static bool has_results(const struct mcp_tool *tool)
{
    return tool->results || tool->output_schema;
}

static json_t *describe(const struct mcp_tool *tool)
{
    json_t *results = has_results(tool) ? schema_from(tool->output_schema, tool->results) : NULL;
    if (has_results(tool) && !results)
        return NULL;
    return json_pack("{s:s, s:s*, s:s*, s:o, s:o*, s:o*}", "name", tool->name, "title", tool->title,
                     "description", tool->description, "inputSchema",
                     schema_from(tool->input_schema, tool->arguments), "outputSchema", results,
                     "annotations", annotations_of(tool->hints));
}

static void warn_of_unchecked(const char *name, const char *text, const struct mcp_field *fields)
{
    bool is_written = text;
    for (const struct mcp_field *field = fields; field && field->name; field++)
        is_written |= field->schema != NULL;
    json_t *schema = is_written ? schema_from(text, fields) : NULL;
    const char *keyword = sdk_schema_find_unchecked(schema);
    if (keyword)
        (void)fprintf(
            stderr,
            "mcp-plugin: tool %s has a \"%s\" that the SDK cannot check; its handler must\n", name,
            keyword);
    json_decref(schema);
}

bool sdk_tools_check(const struct mcp_tool *tools)
{
    for (const struct mcp_tool *tool = tools; tool && tool->name; tool++) {
        for (const struct mcp_tool *earlier = tools; earlier < tool; earlier++) {
            if (strcmp(earlier->name, tool->name) == 0) {
                (void)fprintf(stderr, "mcp-plugin: two tools are named %s; rename one\n",
                              tool->name);
                return false;
            }
        }
        warn_of_unchecked(tool->name, tool->input_schema, tool->arguments);
        warn_of_unchecked(tool->name, tool->output_schema, tool->results);
    }
    return true;
}

static void refuse_row(struct mcp_call *call, const struct mcp_tool *tool)
{
    sdk_refuse(call, RPC_INTERNAL_ERROR,
               "The row of %s has a .schema that is no JSON object, or broken UTF-8", tool->name);
}

static void add_to_list(struct mcp_call *call, const struct mcp_tool *tool)
{
    if (json_array_append_new(call->scan.rows, describe(tool)) != 0 ||
        json_object_set(call->scan.names, tool->name, json_true()) != 0)
        refuse_row(call, tool);
}

/* mcp_string would cut an argument short at U+0000. */
static void check_by_schema(json_t *schema, json_t *arguments, struct sdk_fault *fault)
{
    if (!sdk_schema_check(schema, arguments, fault))
        return;
    for (void *at = json_object_iter(arguments); at; at = json_object_iter_next(arguments, at)) {
        const json_t *value = json_object_iter_value(at);
        if (json_is_string(value) && !rpc_c_string(value)) {
            sdk_add_fault(fault, "\"%.100s\" must not hold U+0000", json_object_iter_key(at));
            return;
        }
    }
}

/* Copies all that the call needs from the row, which may be gone when the handler runs. */
static void select_for_call(struct mcp_call *call, const struct mcp_tool *tool)
{
    struct sdk_row_scan *scan = &call->scan;
    scan->is_found = true;
    scan->run = tool->run;
    scan->has_result_fields = tool->results && !tool->output_schema;
    if (has_results(tool))
        scan->result_schema = schema_from(tool->output_schema, tool->results);
    json_t *schema = tool->input_schema ? schema_from(tool->input_schema, NULL) : NULL;
    if ((has_results(tool) && !scan->result_schema) || (tool->input_schema && !schema))
        refuse_row(call, tool);
    else if (schema)
        check_by_schema(schema, call->arguments, &scan->fault);
    else
        sdk_fields_check(tool->arguments, call->arguments, &scan->fault);
    json_decref(schema);
}

void mcp_offer_tool(struct mcp_call *call, const struct mcp_tool *tool)
{
    const struct sdk_row_scan *scan = &call->scan;
    if (!sdk_call_accepts_row(call, MCP_TOOLS))
        return;
    if (!tool->name) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A tool was offered without a .name");
        return;
    }
    bool is_sought = !scan->rows && strcmp(tool->name, call->subject) == 0;
    if (is_sought ? scan->is_found : json_object_get(scan->names, tool->name) != NULL)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "Two tools are named %s", tool->name);
    else if (is_sought)
        select_for_call(call, tool);
    else if (scan->rows)
        add_to_list(call, tool);
}

json_t *sdk_tools_list(struct mcp_call *call)
{
    call->scan.rows = json_array();
    call->scan.names = json_object();
    if (!call->scan.rows || !sdk_call_scan_rows(call, MCP_TOOLS))
        return NULL;
    return json_pack("{s:O}", "tools", call->scan.rows);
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
    call->kind = CALL_TOOL;
    mcp_error(call, "Invalid arguments: %s", fault->text);
    return failure(call);
}

/* As with arguments, null for a field counts as leaving it out. */
static void drop_null_fields(json_t *object, const json_t *schema)
{
    json_t *fields = json_object_get(schema, "properties");
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at))
        if (json_is_null(json_object_get(object, json_object_iter_key(at))))
            json_object_del(object, json_object_iter_key(at));
}

static json_t *success(struct mcp_call *call)
{
    struct sdk_fault fault = {"mcp_structured was not called"};
    json_t *schema = call->scan.result_schema;
    if (call->scan.has_result_fields)
        drop_null_fields(call->structured, schema);
    if (schema && (!call->structured || !sdk_schema_check(schema, call->structured, &fault)))
        return sdk_refuse(call, RPC_INTERNAL_ERROR, "The result of %s does not fit its %s: %s",
                          call->subject,
                          call->scan.has_result_fields ? ".results" : ".output_schema", fault.text);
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
    if (!sdk_call_read_name_and_arguments(call) || !sdk_call_scan_rows(call, MCP_TOOLS))
        return NULL;
    if (!call->scan.is_found)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "Unknown tool: %.200s", call->subject);
    if (*call->scan.fault.text)
        return refuse_arguments(call, &call->scan.fault);
    if (!sdk_call_run(call, CALL_TOOL, call->scan.run))
        return NULL;
    return call->tool_failure ? failure(call) : success(call);
}
