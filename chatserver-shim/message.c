/* Turns one line from a plugin into JSON-RPC messages, or finds that it is a stray line. */
#include "chatserver-shim/session.h"
#include "lib/base/escape.h"

#include <string.h>

enum {
    /* A parsed value costs many times its text, so the limit on bytes also limits their number. */
    BYTES_PER_VALUE = 32,
};

static bool is_batch(const json_t *value)
{
    for (size_t index = 0; index < json_array_size(value); index++)
        if (rpc_classify(json_array_get(value, index)) == RPC_NOT_A_MESSAGE)
            return false;
    return json_array_size(value) > 0;
}

/* To pass over a damaged message would leave a request waiting for its timeout. */
static bool is_damaged_message(const struct rpc_line *line, const json_t *value,
                               const json_error_t *syntax)
{
    static const char mark[] = "\"jsonrpc\"";
    if (!value)
        return json_error_code(syntax) == json_error_stack_overflow ||
               memmem(line->text, line->length, mark, strlen(mark));
    if (json_is_array(value))
        value = json_array_get(value, 0);
    return json_object_get(value, "jsonrpc") ||
           (json_object_get(value, "id") && json_object_get(value, "result"));
}

static bool weigh(const struct rpc_line *line, size_t limit, size_t *weight,
                  struct chatshim_error *error)
{
    if (!line->text)
        return shim_error(error, CHATSHIM_PROTOCOL,
                          "the plugin wrote a line of more than %zu bytes", limit);
    size_t values = rpc_count_values(line->text, line->length);
    if (values > limit / BYTES_PER_VALUE)
        return shim_error(error, CHATSHIM_PROTOCOL,
                          "the plugin sent a message of more than %zu values",
                          limit / BYTES_PER_VALUE);
    *weight = line->length > values * BYTES_PER_VALUE ? line->length : values * BYTES_PER_VALUE;
    return true;
}

/* Our answer must bear the very ID of the plugin's request, whatever the host makes of numbers. */
static void keep_id(json_t *message, const struct rpc_line *line)
{
    if (!json_is_real(json_object_get(message, "id")) || rpc_classify(message) != RPC_REQUEST)
        return;
    json_t *exact = rpc_parse(line->text, line->length, RPC_MEND | RPC_KEEP_NUMBERS, NULL);
    json_object_set(message, "id", json_object_get(exact, "id"));
    json_decref(exact);
}

json_t *shim_message_parse(const struct rpc_line *line, const struct shim_settings *settings,
                           size_t *weight, struct chatshim_error *error)
{
    if (!weigh(line, settings->max_message, weight, error))
        return NULL;
    json_error_t syntax = {0};
    json_t *value = rpc_parse(line->text, line->length, settings->parse_options, &syntax);
    if (rpc_classify(value) != RPC_NOT_A_MESSAGE || is_batch(value)) {
        keep_id(value, line);
        return value;
    }
    if (!value && json_error_code(&syntax) == json_error_out_of_memory) {
        shim_memory_error(error);
        return NULL;
    }
    char start[100];
    size_t shown = escape_bytes(start, sizeof(start), line->text, line->length, ESCAPE_HEX);
    bool is_json = json_is_object(value) || json_is_array(value);
    shim_error(error, is_damaged_message(line, value, &syntax) ? CHATSHIM_PROTOCOL : CHATSHIM_OK,
               "the plugin wrote a line that is not %s (logs belong on stderr): %s%s",
               is_json ? "a JSON-RPC message" : "JSON", start, shown < line->length ? "..." : "");
    json_decref(value);
    return NULL;
}
