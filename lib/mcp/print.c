#include "lib/mcp/print.h"

#include "lib/base/escape.h"
#include "lib/base/problem.h"
#include "lib/base/utf8.h"
#include "lib/mcp/json.h"

#include <string.h>

static void print_escaped(FILE *stream, const char *bytes, size_t size, unsigned options)
{
    char escaped[4096];
    for (size_t done = 0; done < size;) {
        done +=
            escape_bytes(escaped, sizeof(escaped), bytes + done, size - done, options | ESCAPE_HEX);
        fputs(escaped, stream);
    }
}

void print_text(FILE *stream, const char *bytes, size_t size)
{
    print_escaped(stream, bytes, size, ESCAPE_KEEP_LINES);
}

static void print_word(FILE *stream, const char *text)
{
    print_escaped(stream, text, strlen(text), 0);
}

/* rpc_dump writes no spaces, and escapes only the controls below U+0020. */
static void print_spaced(FILE *stream, const char *json, size_t size)
{
    bool is_quoted = false;
    for (size_t at = 0; at < size;) {
        uint32_t point;
        size_t length = utf8_decode(json + at, size - at, &point);
        if (point == '\\')
            length = 2;
        if (escape_is_control(point))
            fprintf(stream, "\\u%04x", point);
        else
            fwrite(json + at, 1, length, stream);
        is_quoted ^= point == '"';
        if (!is_quoted && (point == ',' || point == ':'))
            putc(' ', stream);
        at += length;
    }
}

bool print_json(FILE *stream, const json_t *value)
{
    struct buffer text = {0};
    bool is_dumped = rpc_dump(&text, value);
    print_spaced(stream, text.bytes, text.length);
    putc('\n', stream);
    buffer_free(&text);
    return is_dumped;
}

/* An object with the names as its keys, so that a huge schema takes no quadratic time. */
static json_t *as_set(const json_t *names)
{
    json_t *set = json_object();
    for (size_t index = 0; index < json_array_size(names); index++)
        json_object_set(set, json_string_value(json_array_get(names, index)), json_true());
    return set;
}

static void print_argument(FILE *stream, bool first, const char *name, const char *type,
                           bool required)
{
    fputs(first ? "" : ", ", stream);
    print_word(stream, name);
    fputs(required ? "" : "?", stream);
    fputs(*type ? ": " : "", stream);
    print_word(stream, type);
}

/* A tool has a schema, and a prompt a list. */
static void print_arguments(FILE *stream, const json_t *item)
{
    const json_t *schema = json_object_get(item, "inputSchema");
    const json_t *listed = json_object_get(item, "arguments");
    json_t *properties = json_object_get(schema, "properties");
    if (!schema && !listed)
        return;
    json_t *required = as_set(json_object_get(schema, "required"));
    putc('(', stream);
    for (void *entry = json_object_iter(properties); entry;
         entry = json_object_iter_next(properties, entry)) {
        const char *name = json_object_iter_key(entry);
        print_argument(stream, entry == json_object_iter(properties), name,
                       rpc_member_text(json_object_iter_value(entry), "type"),
                       json_object_get(required, name) != NULL);
    }
    for (size_t index = 0; index < json_array_size(listed); index++) {
        const json_t *argument = json_array_get(listed, index);
        print_argument(stream, index == 0, rpc_member_text(argument, "name"), "",
                       json_is_true(json_object_get(argument, "required")));
    }
    putc(')', stream);
    json_decref(required);
}

void print_indented(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        fputs("    ", stream);
        print_text(stream, text, length);
        putc('\n', stream);
        text += length + (text[length] == '\n');
    }
}

void print_list(FILE *stream, const json_t *items)
{
    for (size_t index = 0; index < json_array_size(items); index++) {
        const json_t *item = json_array_get(items, index);
        const char *uri = rpc_member_text(item, "uri");
        uri = *uri ? uri : rpc_member_text(item, "uriTemplate");
        print_word(stream, *uri ? uri : rpc_member_text(item, "name"));
        print_arguments(stream, item);
        putc('\n', stream);
        print_indented(stream, rpc_member_text(item, "description"));
    }
}

/* Text as it is; for anything else, a line that says what it is. */
static void print_content(FILE *stream, const json_t *content)
{
    const json_t *resource = json_object_get(content, "resource");
    content = resource ? resource : content;
    const json_t *text = json_object_get(content, "text");
    if (rpc_is_string(text)) {
        size_t length = json_string_length(text);
        print_text(stream, json_string_value(text), length);
        if (length == 0 || json_string_value(text)[length - 1] != '\n')
            putc('\n', stream);
        return;
    }
    static const char *const details[] = {"uri", "mimeType"};
    const char *type = rpc_member_text(content, "type");
    putc('[', stream);
    print_word(stream, *type ? type : "blob");
    for (size_t index = 0; index < COUNT(details); index++) {
        const char *detail = rpc_member_text(content, details[index]);
        fputs(*detail ? " " : "", stream);
        print_word(stream, detail);
    }
    fputs("]\n", stream);
}

bool print_result(FILE *stream, const json_t *result)
{
    const json_t *messages = json_object_get(result, "messages");
    const json_t *contents = json_object_get(result, "content");
    const json_t *structured = json_object_get(result, "structuredContent");
    contents = contents ? contents : json_object_get(result, "contents");
    for (size_t index = 0; index < json_array_size(messages); index++) {
        const json_t *message = json_array_get(messages, index);
        print_word(stream, rpc_member_text(message, "role"));
        fputs(": ", stream);
        print_content(stream, json_object_get(message, "content"));
    }
    for (size_t index = 0; index < json_array_size(contents); index++)
        print_content(stream, json_array_get(contents, index));
    if (structured && json_array_size(contents) == 0)
        print_json(stream, structured);
    return !json_is_true(json_object_get(result, "isError"));
}
