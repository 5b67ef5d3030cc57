#include "jail/guard/guard.h"

#include "lib/base/utf8.h"

#include <string.h>

#define PARSE_OPTIONS (RPC_KEEP_NUMBERS | RPC_MEND)

static const char *const envelope_keys[] = {"jsonrpc", "id", "method", "params", "result", "error"};

/* The members of params, results and errors that the guard decides by. */
static const char *const body_keys[] = {
    "_meta", "name",          "arguments",     "tools",          "capabilities", "instructions",
    "ref",   "notifications", "inputRequests", "inputResponses", "requestId",    "code",
};

/* Unicode has four more letters whose other case is in ASCII. */
static uint32_t fold(uint32_t point)
{
    switch (point) {
    case 0x130: /* I with a dot */
    case 0x131: /* i without one */
        return 'i';
    case 0x17f: /* the long s */
        return 's';
    case 0x212a: /* the Kelvin sign */
        return 'k';
    default:
        return point >= 'A' && point <= 'Z' ? point - 'A' + 'a' : point;
    }
}

/* The key is ASCII. */
static bool is_spelling_of(const char *text, const char *key)
{
    for (; *text != '\0' && *key != '\0'; key++) {
        uint32_t point = (unsigned char)*text;
        size_t size = point < 0x80 ? 1 : utf8_decode(text, strnlen(text, UTF8_LONGEST), &point);

        if (size == 0 || fold(point) != fold((unsigned char)*key))
            return false;
        text += size;
    }
    return *text == *key;
}

static const char *find_twin(const json_t *object, const char *const *keys, size_t count)
{
    json_t *members = (json_t *)object;

    for (void *at = json_object_iter(members); at; at = json_object_iter_next(members, at)) {
        const char *own = json_object_iter_key(at);

        for (size_t i = 0; i < count; i++)
            if (is_spelling_of(own, keys[i]) && strcmp(own, keys[i]) != 0)
                return keys[i];
    }
    return NULL;
}

bool message_has_twin(const json_t *object, const char *key)
{
    return find_twin(object, &key, 1) != NULL;
}

void message_remove(json_t *object, const char *key)
{
    const char *own;
    json_t *value;
    void *next;

    json_object_foreach_safe(object, next, own, value) if (is_spelling_of(own, key))
        json_object_del(object, own);
}

static bool check_shape(const json_t *message, struct refusal *refusal)
{
    const json_t *method = json_object_get(message, "method");
    const json_t *params = json_object_get(message, "params");
    const json_t *result = json_object_get(message, "result");
    const json_t *error = json_object_get(message, "error");
    const json_t *body = method != NULL ? params : result != NULL ? result : error;
    const char *twin = find_twin(message, envelope_keys, COUNT(envelope_keys));

    if (json_is_array(message))
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL,
                            "a batch is not accepted; send each message on a line of its own");
    if (twin == NULL)
        twin = find_twin(body, body_keys, COUNT(body_keys));
    if (twin != NULL)
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL,
                            "a key differs from '%s' only in its case", twin);
    if (rpc_classify(message) == RPC_NOT_A_MESSAGE ||
        (method != NULL) + (result != NULL) + (error != NULL) != 1)
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL,
                            "the line is not one request, notification or reply of JSON-RPC 2.0");
    if (params != NULL && !json_is_object(params) && !json_is_null(params))
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "the params are not an object");
    if (json_string_length(json_object_get(message, "id")) > GUARD_MAX_ID)
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL,
                            "the ID is over the limit of %d bytes", GUARD_MAX_ID);
    return true;
}

bool message_read(const struct rpc_line *line, json_t **message, struct refusal *refusal)
{
    *message = NULL;
    if (line->text == NULL || (line->length >= GUARD_MAX_VALUES &&
                               rpc_count_values(line->text, line->length) > GUARD_MAX_VALUES))
        return guard_refuse(refusal, GUARD_TOO_MANY, NULL,
                            "a message is over the limit of %d MiB or of %d values",
                            GUARD_MAX_MESSAGE >> 20, GUARD_MAX_VALUES);
    *message = rpc_parse(line->text, line->length, PARSE_OPTIONS | RPC_REFUSE_REPEATED_KEYS, NULL);
    if (*message != NULL)
        return check_shape(*message, refusal);
    /* Once more, only to learn whom to tell. */
    *message = rpc_parse(line->text, line->length, PARSE_OPTIONS, NULL);
    if (*message != NULL)
        return guard_refuse(refusal, RPC_INVALID_REQUEST, NULL, "an object has one key twice");
    return guard_refuse(refusal, RPC_PARSE_ERROR, NULL, "the line is not JSON in UTF-8");
}
