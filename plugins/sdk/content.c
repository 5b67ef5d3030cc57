/* What a handler adds to its result, shaped for a tool, a prompt or a resource. */
#include "plugins/sdk/sdk.h"

#include <string.h>

void mcp_content(struct mcp_call *call, json_t *block)
{
    if (!json_is_object(block)) {
        json_decref(block);
        sdk_refuse(call, RPC_INTERNAL_ERROR, "%s made content that is no JSON object",
                   call->subject);
        return;
    }
    if (call->kind == CALL_PROMPT)
        block = json_pack("{s:s, s:o}", "role", call->speaker == MCP_USER ? "user" : "assistant",
                          "content", block);
    call->content = sdk_appended(call->content, block);
}

static json_t *resource_part(const char *uri, const char *mime_type, const char *key, json_t *value)
{
    return json_pack("{s:s, s:s*, s:o}", "uri", uri, "mimeType", mime_type, key, value);
}

void mcp_text(struct mcp_call *call, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *text = sdk_format(format, arguments);
    va_end(arguments);
    mcp_content(call, call->kind == CALL_RESOURCE
                          ? resource_part(call->subject, call->mime_type, "text", text)
                          : json_pack("{s:s, s:o}", "type", "text", "text", text));
}

/* The type of content block that carries this kind of data, or NULL if there is none. */
static const char *media_type(const struct mcp_call *call, const char *mime_type)
{
    if (mime_type && strncmp(mime_type, "image/", strlen("image/")) == 0)
        return "image";
    if (mime_type && strncmp(mime_type, "audio/", strlen("audio/")) == 0)
        return call->revision >= REVISION_2025_03_26 ? "audio" : NULL;
    return NULL;
}

void mcp_bytes(struct mcp_call *call, const char *mime_type, const void *bytes, size_t size)
{
    json_t *data = sdk_base64(bytes, size);
    const char *type = media_type(call, mime_type);
    if (call->kind == CALL_RESOURCE) {
        mcp_content(call, resource_part(call->subject, mime_type ? mime_type : call->mime_type,
                                        "blob", data));
    } else if (type) {
        mcp_content(
            call, json_pack("{s:s, s:s, s:o}", "type", type, "mimeType", mime_type, "data", data));
    } else {
        char uri[48];
        (void)snprintf(uri, sizeof uri, "attachment:%zu", json_array_size(call->content) + 1);
        mcp_content(call, json_pack("{s:s, s:o}", "type", "resource", "resource",
                                    resource_part(uri, mime_type, "blob", data)));
    }
}

void mcp_structured(struct mcp_call *call, json_t *object)
{
    json_decref(call->structured);
    call->structured = object;
    if (!json_is_object(object))
        sdk_refuse(call, RPC_INTERNAL_ERROR, "%s made a structured result that is no JSON object",
                   call->subject);
}

void mcp_speaker(struct mcp_call *call, enum mcp_role role)
{
    call->speaker = role;
}
