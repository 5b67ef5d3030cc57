#include "chatserver-shim/print.h"

#include "base/problem.h"
#include "chatserver-shim/text.h"

#include <string.h>

static void print_escaped(FILE *stream, const char *bytes, size_t size, enum shim_keep keep)
{
    char escaped[4096];
    for (size_t done = 0; done < size;) {
        done += shim_escape(escaped, sizeof(escaped), bytes + done, size - done, keep);
        fputs(escaped, stream);
    }
}

void print_text(FILE *stream, const char *bytes, size_t size)
{
    print_escaped(stream, bytes, size, SHIM_KEEP_LINES);
}

static void print_word(FILE *stream, const char *text)
{
    print_escaped(stream, text, strlen(text), SHIM_KEEP_NOTHING);
}

/* jansson leaves DEL and the C1 controls as they are. They can only stand inside strings. */
static int write_json_piece(const char *bytes, size_t size, void *stream)
{
    for (size_t index = 0; index < size; index++) {
        unsigned char byte = (unsigned char)bytes[index];
        if (byte == 0xc2 && index + 1 < size && (unsigned char)bytes[index + 1] < 0xa0)
            fprintf(stream, "\\u%04x", (unsigned char)bytes[++index]);
        else if (byte == 0x7f)
            fputs("\\u007f", stream);
        else
            putc(byte, stream);
    }
    return 0;
}

void print_json(FILE *stream, const json_t *value)
{
    json_dump_callback(value, write_json_piece, stream, JSON_ENCODE_ANY);
    putc('\n', stream);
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
                       shim_string(json_object_iter_value(entry), "type"),
                       json_object_get(required, name) != NULL);
    }
    for (size_t index = 0; index < json_array_size(listed); index++) {
        const json_t *argument = json_array_get(listed, index);
        print_argument(stream, index == 0, shim_string(argument, "name"), "",
                       json_is_true(json_object_get(argument, "required")));
    }
    putc(')', stream);
    json_decref(required);
}

static void print_indented(FILE *stream, const char *text)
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
        const char *uri = shim_string(item, "uri");
        uri = *uri ? uri : shim_string(item, "uriTemplate");
        print_word(stream, *uri ? uri : shim_string(item, "name"));
        print_arguments(stream, item);
        putc('\n', stream);
        print_indented(stream, shim_string(item, "description"));
    }
}

/* Text as it is; for anything else, a line that says what it is. */
static void print_content(FILE *stream, const json_t *content)
{
    const json_t *resource = json_object_get(content, "resource");
    content = resource ? resource : content;
    const json_t *text = json_object_get(content, "text");
    if (json_is_string(text)) {
        size_t length = json_string_length(text);
        print_text(stream, json_string_value(text), length);
        if (length == 0 || json_string_value(text)[length - 1] != '\n')
            putc('\n', stream);
        return;
    }
    static const char *const details[] = {"uri", "mimeType"};
    const char *type = shim_string(content, "type");
    putc('[', stream);
    print_word(stream, *type ? type : "blob");
    for (size_t index = 0; index < COUNT(details); index++) {
        const char *detail = shim_string(content, details[index]);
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
        print_word(stream, shim_string(message, "role"));
        fputs(": ", stream);
        print_content(stream, json_object_get(message, "content"));
    }
    for (size_t index = 0; index < json_array_size(contents); index++)
        print_content(stream, json_array_get(contents, index));
    if (structured && json_array_size(contents) == 0)
        print_json(stream, structured);
    return !json_is_true(json_object_get(result, "isError"));
}

void print_failure(FILE *stream, const char *program, struct chatshim *session,
                   const struct chatshim_error *error)
{
    char errors[4096] = "";
    if (session)
        chatshim_stderr(session, errors, sizeof(errors));
    fprintf(stream, "%s: %s\n", program, error->message);

    /* The launcher's line is already the message. */
    char *repeated = strstr(errors, "launcher: ");
    if (repeated && strstr(repeated, error->message) &&
        (repeated == errors || repeated[-1] == '\n'))
        *repeated = '\0';
    if (*errors) {
        fprintf(stream, "%s: the end of the plugin's stderr:\n", program);
        print_indented(stream, errors);
    }
}

int print_exit_code(const struct chatshim_error *error)
{
    switch (error->status) {
    case CHATSHIM_MISUSE:
        return 2;
    case CHATSHIM_REJECTED:
    case CHATSHIM_CANCELLED:
        return 3;
    case CHATSHIM_PROTOCOL:
        return 4;
    case CHATSHIM_CRASH:
        return 5;
    case CHATSHIM_LIMIT:
        return 6;
    case CHATSHIM_FORBIDDEN:
        return 7;
    case CHATSHIM_TIMEOUT:
        return EXIT_TIMED_OUT;
    case CHATSHIM_REFUSED:
        return error->exit_code > 0 ? error->exit_code : EXIT_REFUSED;
    default:
        return 8;
    }
}
