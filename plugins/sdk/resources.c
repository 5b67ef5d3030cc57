/* Resources, and the two kinds of expression of RFC 6570 that their templates may hold. */
#include "plugins/sdk/sdk.h"

#include <ctype.h>
#include <string.h>

static json_t *list(struct mcp_call *call, bool of_templates)
{
    call->scan.of_templates = of_templates;
    call->scan.rows = json_array();
    if (!call->scan.rows || !sdk_call_scan_rows(call, MCP_RESOURCES))
        return NULL;
    return json_pack("{s:O}", of_templates ? "resourceTemplates" : "resources", call->scan.rows);
}

json_t *sdk_resources_list(struct mcp_call *call)
{
    return list(call, false);
}

json_t *sdk_resources_list_templates(struct mcp_call *call)
{
    return list(call, true);
}

/* NULL unless the text decodes to UTF-8 without U+0000. */
static json_t *percent_decoded(const char *text, size_t length)
{
    char *decoded = malloc(length + 1);
    if (!decoded)
        return NULL;
    size_t size = 0;
    for (size_t i = 0; i < length; i++) {
        decoded[size] = text[i];
        if (text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            decoded[size] = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        size++;
    }
    json_t *value = memchr(decoded, '\0', size) ? NULL : json_stringn(decoded, size);
    free(decoded);
    return value;
}

/* A variable's value ends where the template's next literal text begins. For the last variable,
 * that text must end the URI. */
static size_t value_length(const char *uri, const char *following)
{
    size_t literal = strcspn(following, "{");
    size_t length = strlen(uri);
    if (following[literal] == '\0')
        return length > literal ? length - literal : 0;
    const char *end = memmem(uri, length, following, literal);
    return end ? (size_t)(end - uri) : 0;
}

static bool match(const char *template, const char *uri, json_t *arguments)
{
    for (;;) {
        size_t literal = strcspn(template, "{");
        if (strncmp(template, uri, literal) != 0)
            return false;
        template += literal;
        uri += literal;
        const char *close = strchr(template, '}');
        if (!close)
            return *template == '\0' && *uri == '\0';
        bool takes_reserved = template[1] == '+';
        const char *name = template + 1 + takes_reserved;
        size_t length = value_length(uri, close + 1);
        if (length == 0 || (!takes_reserved && strcspn(uri, "/?#") < length) ||
            json_object_setn_new(arguments, name, (size_t)(close - name),
                                 percent_decoded(uri, length)) != 0)
            return false;
        template = close + 1;
        uri += length;
    }
}

static void add_to_list(struct mcp_call *call, const struct mcp_resource *row)
{
    bool is_template = strchr(row->uri, '{');
    if (is_template != call->scan.of_templates)
        return;
    json_t *listed =
        json_pack("{s:s, s:s, s:s*, s:s*, s:s*}", is_template ? "uriTemplate" : "uri", row->uri,
                  "name", row->name ? row->name : row->uri, "title", row->title, "description",
                  row->description, "mimeType", row->mime_type);
    if (json_array_append_new(call->scan.rows, listed) != 0)
        sdk_refuse(call, RPC_INTERNAL_ERROR, "The row of %s has broken UTF-8, or memory ran out",
                   row->uri);
}

void mcp_offer_resource(struct mcp_call *call, const struct mcp_resource *resource)
{
    struct sdk_row_scan *scan = &call->scan;
    if (!sdk_call_accepts_row(call, MCP_RESOURCES) || scan->is_found)
        return;
    if (!resource->uri) {
        sdk_refuse(call, RPC_INTERNAL_ERROR, "A resource was offered without a .uri");
    } else if (scan->rows) {
        add_to_list(call, resource);
    } else if (scan->completed) {
        scan->is_found = strcmp(resource->uri, call->subject) == 0;
        scan->run = resource->complete;
    } else if (match(resource->uri, call->subject, call->arguments)) {
        scan->is_found = true;
        scan->run = resource->run;
        scan->detail = json_string(resource->mime_type);
    } else {
        json_object_clear(call->arguments);
    }
}

void mcp_not_found(struct mcp_call *call)
{
    if (call->error)
        return;
    sdk_refuse(call, revision_is_modern(call->revision) ? RPC_INVALID_PARAMS : RPC_NO_SUCH_RESOURCE,
               "Resource not found");
    json_object_set_new(call->error, "data", json_pack("{s:s*}", "uri", call->subject));
}

json_t *sdk_resources_read(struct mcp_call *call)
{
    call->subject = rpc_c_string(json_object_get(call->params, "uri"));
    if (!call->subject)
        return sdk_refuse(call, RPC_INVALID_PARAMS, "uri must be a string");
    call->arguments = json_object();
    if (!sdk_call_scan_rows(call, MCP_RESOURCES))
        return NULL;
    if (!call->scan.is_found) {
        mcp_not_found(call);
        return NULL;
    }
    call->mime_type = json_string_value(call->scan.detail);
    if (!sdk_call_run(call, CALL_RESOURCE, call->scan.run))
        return NULL;
    return json_pack("{s:O}", "contents", call->content);
}
