#include "chatserver-shim/message.h"

#include "chatserver-shim/text.h"

#include <string.h>

enum {
    ESCAPE_SIZE = sizeof("\\ud800") - 1
};

/* The first half of a surrogate pair is \ud8.. to \udb.., and the second \udc.. to \udf... */
static bool is_half(const char *text, size_t size, const char *digits)
{
    return size >= ESCAPE_SIZE && text[0] == '\\' && text[1] == 'u' && (text[2] | 0x20) == 'd' &&
           text[3] && strchr(digits, text[3]);
}

/* JavaScript servers that cut a string inside an emoji send half a pair. That is valid JSON, but
 * jansson refuses it, so it becomes U+FFFD. Returns how many bytes to pass over. */
static size_t mend_escape(char *text, size_t size)
{
    static const char first[] = "89abAB";
    static const char second[] = "cdefCDEF";
    static const char replacement[] = {'f', 'f', 'f', 'd'};
    bool opens = is_half(text, size, first);
    if (opens && is_half(text + ESCAPE_SIZE, size - ESCAPE_SIZE, second))
        return ESCAPE_SIZE + 2;
    if (opens || is_half(text, size, second))
        memcpy(text + 2, replacement, sizeof(replacement));
    return 2;
}

/* Mends the escapes, and returns an upper bound on the number of values. */
static size_t survey(char *line, size_t size)
{
    size_t values = 1;
    bool quoted = false;
    for (size_t index = 0; index < size; index++) {
        char byte = line[index];
        if (byte == '"')
            quoted = !quoted;
        else if (quoted && byte == '\\')
            index += mend_escape(line + index, size - index) - 1;
        else if (!quoted && (byte == ',' || byte == '[' || byte == '{'))
            values++;
    }
    return values;
}

static bool is_message(const json_t *message)
{
    const json_t *method = json_object_get(message, "method");
    const json_t *id = json_object_get(message, "id");
    const json_t *result = json_object_get(message, "result");
    const json_t *failure = json_object_get(message, "error");
    if (strcmp(shim_string(message, "jsonrpc"), "2.0") != 0)
        return false;
    if (method)
        return json_is_string(method) && (!id || json_is_string(id) || json_is_number(id));
    return json_is_object(failure) || (id && json_is_object(result));
}

json_t *shim_message_parse(char *line, size_t size, size_t limit, size_t *weight,
                           struct chatshim_error *error)
{
    size_t values = survey(line, size);
    if (values > limit / SHIM_BYTES_PER_VALUE) {
        shim_error(error, CHATSHIM_PROTOCOL, "the plugin sent a message of more than %zu values",
                   limit / SHIM_BYTES_PER_VALUE);
        return NULL;
    }
    *weight = size > values * SHIM_BYTES_PER_VALUE ? size : values * SHIM_BYTES_PER_VALUE;

    json_error_t syntax;
    json_t *message = json_loadb(line, size, JSON_ALLOW_NUL, &syntax);
    if (!message && json_error_code(&syntax) == json_error_numeric_overflow)
        message = json_loadb(line, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &syntax);
    if (is_message(message))
        return message;

    char start[100];
    bool cut = shim_escape(start, sizeof(start), line, size, SHIM_KEEP_NOTHING) < size;
    shim_error(error, CHATSHIM_PROTOCOL,
               "the plugin wrote a line that is not %s (logs belong on stderr): %s%s",
               message ? "a JSON-RPC message" : "JSON", start, cut ? "..." : "");
    json_decref(message);
    return NULL;
}
