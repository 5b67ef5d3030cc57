/* The tools, resources and prompts that MCP's official conformance suite asks a server to have. */
#include "plugins/sdk/mcp-plugin.h"

#include <stdatomic.h>

enum {
    PAUSE_MS = 50,
    FEW_TOKENS = 100,
};

/* The suite looks at no more of an image or a sound than that it is there. */
static const char png_signature[] = "\x89PNG\r\n\x1a\n";
static const char wav_header[] = "RIFF\x04\0\0\0WAVE";

static void simple_text(struct mcp_call *call)
{
    mcp_text(call, "This is a simple text response for testing.");
}

static void image(struct mcp_call *call)
{
    mcp_bytes(call, "image/png", png_signature, sizeof png_signature - 1);
}

static void audio(struct mcp_call *call)
{
    mcp_bytes(call, "audio/wav", wav_header, sizeof wav_header - 1);
}

static void embedded_resource(struct mcp_call *call)
{
    mcp_content(call, json_pack("{s:s, s:{s:s, s:s, s:s}}", "type", "resource", "resource", "uri",
                                mcp_string(call, "resourceUri", "test://embedded-resource"),
                                "mimeType", "text/plain", "text", "An embedded resource."));
}

static void mixed_content(struct mcp_call *call)
{
    simple_text(call);
    image(call);
    embedded_resource(call);
}

static void fail(struct mcp_call *call)
{
    mcp_error(call, "This tool always fails.");
}

static void log_steps(struct mcp_call *call)
{
    static const char *const steps[] = {"started", "processing data", "completed"};
    for (int step = 0; step < 3; step++) {
        if (step > 0 && mcp_wait(call, -1, 0, PAUSE_MS) == MCP_CANCELLED)
            return;
        mcp_log(call, MCP_LOG_INFO, "Tool %s", steps[step]);
    }
    mcp_text(call, "Logged.");
}

static void report_progress(struct mcp_call *call)
{
    for (int done = 0; done <= 100; done += 50) {
        if (done > 0 && mcp_wait(call, -1, 0, PAUSE_MS) == MCP_CANCELLED)
            return;
        mcp_progress(call, done, 100, NULL);
    }
    mcp_text(call, "Done.");
}

static void show(struct mcp_call *call, const char *label, const json_t *answer)
{
    char *text = json_dumps(answer, JSON_COMPACT);
    if (text)
        mcp_text(call, "%s: %s", label, text);
    free(text);
}

static void sample(struct mcp_call *call)
{
    const char *prompt = mcp_string(call, "prompt", "What is the capital of France?");
    const char *text = mcp_sample(call, "capital_question", prompt, FEW_TOKENS);
    if (text)
        mcp_text(call, "LLM response: %s", text);
}

static void ask_for_account(struct mcp_call *call)
{
    show(call, "User response",
         mcp_elicit(call, "account", mcp_string(call, "message", ""),
                    MCP_FIELDS({.name = "username"}, {.name = "email"})));
}

static void ask_with_defaults(struct mcp_call *call)
{
    const struct mcp_field *fields = MCP_FIELDS(
        {.name = "name", .optional = true, .schema = "{\"default\": \"John Doe\"}"},
        {.name = "age", .type = MCP_INTEGER, .optional = true, .schema = "{\"default\": 30}"},
        {.name = "score", .type = MCP_NUMBER, .optional = true, .schema = "{\"default\": 95.5}"},
        {.name = "status",
         .optional = true,
         .choices = MCP_CHOICES("active", "inactive", "pending"),
         .schema = "{\"default\": \"active\"}"},
        {.name = "verified",
         .type = MCP_BOOLEAN,
         .optional = true,
         .schema = "{\"default\": true}"});
    show(call, "Elicitation completed",
         mcp_elicit(call, "defaults", "Change what you like", fields));
}

#define TITLED \
    "[{\"const\": \"value1\", \"title\": \"One\"}, {\"const\": \"value2\", \"title\": \"Two\"}]"

static void ask_with_choices(struct mcp_call *call)
{
    const struct mcp_field *fields = MCP_FIELDS(
        {.name = "untitledSingle", .choices = MCP_CHOICES("option1", "option2", "option3")},
        {.name = "titledSingle", .schema = "{\"oneOf\": " TITLED "}"},
        {.name = "legacyEnum",
         .choices = MCP_CHOICES("opt1", "opt2"),
         .schema = "{\"enumNames\": [\"One\", \"Two\"]}"},
        {.name = "untitledMulti",
         .type = MCP_ARRAY,
         .schema = "{\"items\": {\"type\": \"string\", \"enum\": [\"option1\", \"option2\"]}}"},
        {.name = "titledMulti",
         .type = MCP_ARRAY,
         .schema = "{\"items\": {\"anyOf\": " TITLED "}}"});
    show(call, "Elicitation completed", mcp_elicit(call, "choices", "Choose", fields));
}

static const char *ask_for_text(struct mcp_call *call, const char *key, const char *field)
{
    const json_t *form = mcp_elicit(call, key, "Fill this in", MCP_FIELDS({.name = field}));
    return json_string_value(json_object_get(form, field));
}

static void greet(struct mcp_call *call)
{
    const char *name = ask_for_text(call, "user_name", "name");
    if (name)
        mcp_text(call, "Hello, %s!", name);
}

static void list_roots(struct mcp_call *call)
{
    show(call, "Roots", mcp_ask(call, "client_roots", "roots/list", NULL));
}

static void confirm(struct mcp_call *call)
{
    show(call, "state-ok",
         mcp_elicit(call, "confirm", "Go on?", MCP_FIELDS({.name = "ok", .type = MCP_BOOLEAN})));
}

static void ask_all_at_once(struct mcp_call *call)
{
    greet(call);
    sample(call);
    list_roots(call);
}

static void ask_in_turn(struct mcp_call *call)
{
    const char *name = ask_for_text(call, "step1", "name");
    const char *colour = name ? ask_for_text(call, "step2", "color") : NULL;
    if (colour)
        mcp_text(call, "%s likes %s.", name, colour);
}

static void ask_what_the_client_can(struct mcp_call *call)
{
    if (mcp_client_can(call, "elicitation"))
        greet(call);
    if (mcp_client_can(call, "sampling"))
        sample(call);
}

static atomic_bool has_passing_tool;
static atomic_bool has_passing_prompt;

static void change_tools(struct mcp_call *call)
{
    has_passing_tool = !has_passing_tool;
    mcp_list_changed(MCP_TOOLS);
    mcp_text(call, "Changed.");
}

static void change_prompts(struct mcp_call *call)
{
    has_passing_prompt = !has_passing_prompt;
    mcp_list_changed(MCP_PROMPTS);
    mcp_text(call, "Changed.");
}

static void more_tools(struct mcp_call *call)
{
    if (has_passing_tool)
        mcp_offer_tool(call, &(struct mcp_tool){.name = "passing",
                                                .description = "Comes and goes",
                                                .run = simple_text});
}

static void more_prompts(struct mcp_call *call)
{
    if (has_passing_prompt)
        mcp_offer_prompt(call, &(struct mcp_prompt){.name = "passing",
                                                    .description = "Comes and goes",
                                                    .run = simple_text});
}

#define JSON(...) #__VA_ARGS__

/* clang-format off */
static const char contact_schema[] = JSON({
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {"address": {
        "$anchor": "addressDef",
        "type": "object",
        "properties": {"street": {"type": "string"}, "city": {"type": "string"}}}},
    "properties": {
        "name": {"type": "string"},
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"}},
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": false
});
/* clang-format on */

/* The suite wants a description of everything. */
#define ROW(row_name, handler) .name = (row_name), .description = #handler, .run = (handler)

static const struct mcp_tool tools[] = {
    {ROW("test_simple_text", simple_text)},
    {ROW("test_image_content", image)},
    {ROW("test_audio_content", audio)},
    {ROW("test_embedded_resource", embedded_resource)},
    {ROW("test_multiple_content_types", mixed_content)},
    {ROW("test_error_handling", fail)},
    {ROW("test_tool_with_logging", log_steps)},
    {ROW("test_logging_tool", log_steps)},
    {ROW("test_tool_with_progress", report_progress)},
    {ROW("test_reconnection", report_progress)},
    {ROW("test_sampling", sample), .arguments = MCP_FIELDS({.name = "prompt"})},
    {ROW("test_missing_capability", sample)},
    {ROW("test_elicitation", ask_for_account), .arguments = MCP_FIELDS({.name = "message"})},
    {ROW("test_elicitation_sep1034_defaults", ask_with_defaults)},
    {ROW("test_elicitation_sep1330_enums", ask_with_choices)},
    {ROW("test_streaming_elicitation", greet)},
    {ROW("test_input_required_result_elicitation", greet)},
    {ROW("test_input_required_result_sampling", sample)},
    {ROW("test_input_required_result_list_roots", list_roots)},
    {ROW("test_input_required_result_request_state", confirm)},
    {ROW("test_input_required_result_tampered_state", confirm)},
    {ROW("test_input_required_result_multiple_inputs", ask_all_at_once)},
    {ROW("test_input_required_result_multi_round", ask_in_turn)},
    {ROW("test_input_required_result_capabilities", ask_what_the_client_can)},
    {ROW("test_trigger_tool_change", change_tools)},
    {ROW("test_trigger_prompt_change", change_prompts)},
    {ROW("json_schema_2020_12_tool", simple_text), .input_schema = contact_schema},
    {ROW("test_custom_header", simple_text),
     .arguments = MCP_FIELDS({.name = "region", .schema = "{\"x-mcp-header\": \"Region\"}"})},
    {0},
};

static void static_text(struct mcp_call *call)
{
    mcp_text(call, "This is the content of the static text resource.");
}

static void data_by_id(struct mcp_call *call)
{
    mcp_text(call, "Data for ID: %s", mcp_string(call, "id", ""));
}

static const struct mcp_resource resources[] = {
    {ROW("text", static_text), .uri = "test://static-text", .mime_type = "text/plain"},
    {ROW("binary", image), .uri = "test://static-binary", .mime_type = "image/png"},
    {ROW("watched", static_text), .uri = "test://watched-resource", .mime_type = "text/plain"},
    {ROW("data", data_by_id), .uri = "test://template/{id}/data", .mime_type = "text/plain"},
    {0},
};

static void repeat_arguments(struct mcp_call *call)
{
    mcp_text(call, "Prompt with arguments: arg1='%s', arg2='%s'", mcp_string(call, "arg1", ""),
             mcp_string(call, "arg2", ""));
}

static void suggest_words(struct mcp_call *call)
{
    mcp_suggest(call, "paris");
    mcp_suggest(call, "test-value");
}

static void ask_for_context(struct mcp_call *call)
{
    const char *context = ask_for_text(call, "user_context", "context");
    if (context)
        mcp_text(call, "Use this context: %s", context);
}

static const struct mcp_prompt prompts[] = {
    {ROW("test_simple_prompt", simple_text)},
    {ROW("test_prompt_with_arguments", repeat_arguments),
     .arguments = MCP_FIELDS({.name = "arg1", .complete = suggest_words}, {.name = "arg2"})},
    {ROW("test_prompt_with_embedded_resource", mixed_content),
     .arguments = MCP_FIELDS({.name = "resourceUri"})},
    {ROW("test_prompt_with_image", mixed_content)},
    {ROW("test_input_required_result_prompt", ask_for_context)},
    {0},
};

static const struct mcp_server server = {
    .name = "conformance",
    .version = "1",
    .tools = tools,
    .resources = resources,
    .prompts = prompts,
    .more_tools = more_tools,
    .more_prompts = more_prompts,
    .parallel = 8,
    .logging = true,
    .subscriptions = true,
};

MCP_MAIN(server)
