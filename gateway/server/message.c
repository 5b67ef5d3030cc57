#include "gateway/server/message.h"

#include "lib/base/problem.h"
#include "lib/base/strings.h"

#include <string.h>
#include <strings.h>

enum {
    MOST_VALUES = 250000,
    BYTES_PER_VALUE = 128, /* in the trees that a call keeps */
    LONGEST_ID = 256,
    BOTH_ERAS = ERA_LEGACY | ERA_MODERN,
};

static const struct method methods[] = {
    {"tools/call", BOTH_ERAS, HANDLE_FORWARD, "name", false},
    {"tools/list", BOTH_ERAS, HANDLE_LIST_TOOLS, NULL, true},
    {"resources/read", BOTH_ERAS, HANDLE_FORWARD, "uri", true},
    {"resources/list", BOTH_ERAS, HANDLE_FORWARD, NULL, true},
    {"resources/templates/list", BOTH_ERAS, HANDLE_FORWARD, NULL, true},
    {"prompts/get", BOTH_ERAS, HANDLE_FORWARD, "name", false},
    {"prompts/list", BOTH_ERAS, HANDLE_FORWARD, NULL, true},
    {"completion/complete", BOTH_ERAS, HANDLE_FORWARD, NULL, false},
    {"server/discover", ERA_MODERN, HANDLE_DISCOVER, NULL, true},
    {"subscriptions/listen", ERA_MODERN, HANDLE_LISTEN, NULL, false},
    {"initialize", ERA_LEGACY, HANDLE_INITIALIZE, NULL, false},
    {"ping", ERA_LEGACY, HANDLE_PING, NULL, false},
    {"logging/setLevel", ERA_LEGACY, HANDLE_SET_LEVEL, NULL, false},
    {"resources/subscribe", ERA_LEGACY, HANDLE_SUBSCRIBE, NULL, false},
    {"resources/unsubscribe", ERA_LEGACY, HANDLE_UNSUBSCRIBE, NULL, false},
};

static const char *const log_levels[] = {"debug", "info",     "notice", "warning",
                                         "error", "critical", "alert",  "emergency"};

int message_log_level(const json_t *name)
{
    for (size_t level = 0; level < COUNT(log_levels); level++)
        if (rpc_equals(name, log_levels[level]))
            return (int)level;
    return -1;
}

const char *message_log_level_name(int level)
{
    return log_levels[level];
}

static bool is_ascii_text(const char *text)
{
    for (; *text != '\0'; text++)
        if ((*text < ' ' && *text != '\t') || *text > '~')
            return false;
    return true;
}

/* Go's JSON decoder reads "Name" as "name", and also folds some letters beyond ASCII. */
static bool check_keys(json_t *object, const char *const *known, struct failure *failure)
{
    for (void *next = json_object_iter(object); next; next = json_object_iter_next(object, next)) {
        const char *key = json_object_iter_key(next);
        bool is_lookalike = !is_ascii_text(key);

        for (const char *const *word = known; *word != NULL; word++)
            is_lookalike |= strcasecmp(key, *word) == 0 && strcmp(key, *word) != 0;
        if (is_lookalike)
            return failure_set(
                failure, FAILURE_BAD_REQUEST,
                "a plugin could take the key '%.80s' for another; spell it as MCP does", key);
    }
    return true;
}

static bool parse(const char *body, size_t size, struct message *message, struct failure *failure)
{
    size_t values = rpc_count_values(body, size);
    json_error_t error;

    if (values > MOST_VALUES)
        return failure_set(failure, FAILURE_TOO_LARGE, "a request may hold at most %d values",
                           MOST_VALUES);
    message->memory_cost = size + values * BYTES_PER_VALUE;
    message->tree =
        rpc_parse(body, size, RPC_KEEP_NUMBERS | RPC_REFUSE_REPEATED_KEYS | RPC_MEND, &error);
    if (message->tree == NULL)
        return failure_set(failure, FAILURE_PARSE, "the body is not JSON with each key once: %s",
                           error.text);
    if (json_is_array(message->tree))
        return failure_set(failure, FAILURE_BAD_REQUEST,
                           "batches are not accepted; send each message by itself");
    return true;
}

static bool read_envelope(struct message *message, struct failure *failure)
{
    json_t *id = json_object_get(message->tree, "id");

    message->kind = rpc_classify(message->tree);
    if (message->kind == RPC_NOT_A_MESSAGE || json_string_length(id) > LONGEST_ID)
        return failure_set(failure, FAILURE_BAD_REQUEST,
                           "the body is not a JSON-RPC 2.0 message with an ID of at most %d bytes",
                           LONGEST_ID);
    message->id = id;
    message->params = json_object_get(message->tree, "params");
    if (json_is_null(message->params))
        message->params = NULL;
    message->meta = json_object_get(message->params, "_meta");
    if ((message->params != NULL && !json_is_object(message->params)) ||
        (message->meta != NULL && !json_is_object(message->meta)))
        return failure_set(failure, FAILURE_BAD_REQUEST, "params and _meta must be objects");
    return check_keys(message->tree,
                      STRINGS("jsonrpc", "id", "method", "params", "result", "error"), failure) &&
           check_keys(message->params, STRINGS("name", "arguments", "uri", "cursor", "_meta"),
                      failure);
}

static enum revision revision_in_header(const char *value)
{
    for (enum revision revision = REVISION_LATEST; revision > REVISION_UNKNOWN; revision--)
        if (headers_value_is(value, revision_name(revision), strlen(revision_name(revision))))
            return revision;
    return REVISION_UNKNOWN;
}

static bool refuse_version(const struct message *message, struct failure *failure)
{
    return failure_set(failure, FAILURE_VERSION, "the protocol version '%.80s' is not supported",
                       message->version);
}

/* A modern request names its revision in the body. A legacy one may name it in a header. */
static bool find_era(const struct headers *headers, struct message *message,
                     struct failure *failure)
{
    const json_t *named = json_object_get(message->meta, META_PROTOCOL_VERSION);
    const json_t *method = json_object_get(message->tree, "method");

    message->version = headers->find(headers->context, "MCP-Protocol-Version");
    if (named == NULL && rpc_equals(method, "initialize"))
        return true;
    if (named != NULL && !rpc_is_string(named))
        return failure_set(failure, FAILURE_BAD_PARAMS, META_PROTOCOL_VERSION " must be a string");
    if (named != NULL && !headers_check(headers, "MCP-Protocol-Version", named,
                                        message->kind == RPC_REQUEST, failure))
        return false;

    enum revision revision =
        message->version == NULL ? REVISION_2025_03_26 : revision_in_header(message->version);

    message->is_modern = revision_is_modern(revision);
    return revision != REVISION_UNKNOWN || refuse_version(message, failure);
}

static bool check_modern_meta(const json_t *meta, struct failure *failure)
{
    const json_t *level = json_object_get(meta, META_LOG_LEVEL);

    if (json_object_get(meta, META_PROTOCOL_VERSION) == NULL ||
        !json_is_object(json_object_get(meta, META_CLIENT_CAPABILITIES)))
        return failure_set(failure, FAILURE_BAD_PARAMS,
                           "each request's _meta needs " META_PROTOCOL_VERSION
                           " and " META_CLIENT_CAPABILITIES);
    return level == NULL || message_log_level(level) >= 0 ||
           failure_set(failure, FAILURE_BAD_PARAMS, META_LOG_LEVEL " is not a log level");
}

static bool read_request(const struct headers *headers, struct message *message,
                         struct failure *failure)
{
    const json_t *name = json_object_get(message->tree, "method");
    bool is_modern = message->is_modern;

    if (is_modern && !check_modern_meta(message->meta, failure))
        return false;
    if (!headers_check(headers, "Mcp-Method", name, is_modern, failure))
        return false;
    for (size_t i = 0; i < COUNT(methods) && message->method == NULL; i++)
        if (rpc_equals(name, methods[i].name) &&
            (methods[i].eras & (is_modern ? ERA_MODERN : ERA_LEGACY)))
            message->method = &methods[i];
    if (message->method == NULL)
        return failure_set(failure, FAILURE_NO_SUCH_METHOD,
                           "the gateway passes on no method '%.80s' in this revision",
                           json_string_value(name));
    if (message->method->subject == NULL)
        return true;

    const json_t *subject = json_object_get(message->params, message->method->subject);

    if (!rpc_is_string(subject))
        return failure_set(failure, FAILURE_BAD_PARAMS, "%s needs '%s', a string",
                           message->method->name, message->method->subject);
    return headers_check(headers, "Mcp-Name", subject, is_modern, failure);
}

bool message_read(const char *body, size_t size, const struct headers *headers,
                  struct message *message, struct failure *failure)
{
    *message = (struct message){0};
    return parse(body, size, message, failure) && read_envelope(message, failure) &&
           find_era(headers, message, failure) &&
           (message->kind != RPC_REQUEST || read_request(headers, message, failure));
}

size_t message_memory_cost(const json_t *tree)
{
    struct buffer text = {0};
    size_t memory_cost = SIZE_MAX;

    if (rpc_dump(&text, tree))
        memory_cost = text.length + rpc_count_values(text.bytes, text.length) * BYTES_PER_VALUE;
    buffer_free(&text);
    return memory_cost;
}
