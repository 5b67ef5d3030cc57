/* Turns one line from a plugin into a JSON-RPC message. */
#include "base/escape.h"
#include "chatserver-shim/session.h"

/* A parsed value costs many times its text, so the limit on bytes also limits their number. */
enum {
    BYTES_PER_VALUE = 32
};

json_t *shim_message_parse(const struct rpc_line *line, const struct shim_settings *settings,
                           size_t *weight, struct chatshim_error *error)
{
    size_t limit = settings->max_message;
    if (!line->text) {
        shim_error(error, CHATSHIM_PROTOCOL, "the plugin wrote a line of more than %zu bytes",
                   limit);
        return NULL;
    }
    size_t values = rpc_count_values(line->text, line->length);
    if (values > limit / BYTES_PER_VALUE) {
        shim_error(error, CHATSHIM_PROTOCOL, "the plugin sent a message of more than %zu values",
                   limit / BYTES_PER_VALUE);
        return NULL;
    }
    *weight = line->length > values * BYTES_PER_VALUE ? line->length : values * BYTES_PER_VALUE;

    json_t *message = rpc_parse(line->text, line->length, settings->parse_options, NULL);
    if (rpc_classify(message) != RPC_NOT_A_MESSAGE)
        return message;

    char start[100];
    size_t shown = escape_bytes(start, sizeof(start), line->text, line->length, ESCAPE_HEX);
    bool is_json = json_is_object(message) || json_is_array(message);
    shim_error(error, CHATSHIM_PROTOCOL,
               "the plugin wrote a line that is not %s (logs belong on stderr): %s%s",
               is_json ? "a JSON-RPC message" : "JSON", start, shown < line->length ? "..." : "");
    json_decref(message);
    return NULL;
}
