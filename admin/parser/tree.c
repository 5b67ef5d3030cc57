#include "admin/parser/tree.h"

#include "lib/mcp/json.h"

#include <stdint.h>
#include <string.h>

struct header {
    uint32_t type;  /* a json_type */
    uint32_t count; /* of a string's bytes, an array's items or an object's members */
};

static void encode_string(struct buffer *encoded, const char *bytes, size_t size)
{
    buffer_add(encoded, &(struct header){JSON_STRING, (uint32_t)size}, sizeof(struct header));
    buffer_add(encoded, bytes, size);
}

bool tree_encode(struct buffer *encoded, const json_t *value)
{
    json_t *parent = (json_t *)value;
    const struct header header = {json_typeof(value),
                                  (uint32_t)(json_array_size(value) + json_object_size(value))};

    if (json_is_string(value))
        encode_string(encoded, json_string_value(value), json_string_length(value));
    else
        buffer_add(encoded, &header, sizeof header);
    if (json_is_integer(value))
        buffer_add(encoded, &(json_int_t){json_integer_value(value)}, sizeof(json_int_t));
    if (json_is_real(value))
        buffer_add(encoded, &(double){json_real_value(value)}, sizeof(double));
    for (size_t index = 0; index < json_array_size(value); index++)
        tree_encode(encoded, json_array_get(value, index));
    for (void *at = json_object_iter(parent); at != NULL; at = json_object_iter_next(parent, at)) {
        encode_string(encoded, json_object_iter_key(at), json_object_iter_key_len(at));
        tree_encode(encoded, json_object_iter_value(at));
    }
    return !encoded->has_failed;
}

struct decoder {
    const char *next;
    size_t bytes_left;
    size_t values_left;
    bool keeps_numbers;
};

/* The next bytes, or NULL if there are not so many. */
static const char *consume(struct decoder *decoder, size_t size)
{
    const char *bytes = decoder->next;

    if (size > decoder->bytes_left)
        return NULL;
    decoder->next += size;
    decoder->bytes_left -= size;
    return bytes;
}

static bool consume_into(struct decoder *decoder, void *object, size_t size)
{
    const char *bytes = consume(decoder, size);

    if (bytes != NULL)
        memcpy(object, bytes, size);
    return bytes != NULL;
}

/* rpc_dump writes a kept number without quotes, so it must hold none of JSON's punctuation. */
static bool is_safe_kept_number(const json_t *value)
{
    const char *number = rpc_kept_number(value);

    return number != NULL && *number != '\0' &&
           1 + strspn(number, "0123456789+-.eE") == json_string_length(value);
}

static json_t *decode_string(struct decoder *decoder, size_t size)
{
    const char *bytes = consume(decoder, size);
    json_t *value = json_stringn(bytes, size); /* NULL unless the bytes are there, and are UTF-8 */

    if (value != NULL || !decoder->keeps_numbers)
        return value;
    value = json_stringn_nocheck(bytes, size);
    if (is_safe_kept_number(value))
        return value;
    json_decref(value);
    return NULL;
}

static json_t *decode_value(struct decoder *decoder, unsigned depth);

static bool decode_member(struct decoder *decoder, json_t *object, unsigned depth)
{
    json_t *key = decode_value(decoder, depth);
    const char *name = rpc_c_string(key);
    bool is_added =
        name != NULL && json_object_set_new(object, name, decode_value(decoder, depth)) == 0;

    json_decref(key);
    return is_added;
}

/* Fills an empty array or object, or frees it. */
static json_t *decode_children(struct decoder *decoder, json_t *parent, size_t count,
                               unsigned depth)
{
    for (size_t index = 0; index < count; index++) {
        bool is_added = json_is_object(parent)
                            ? decode_member(decoder, parent, depth)
                            : json_array_append_new(parent, decode_value(decoder, depth)) == 0;

        if (!is_added) {
            json_decref(parent);
            return NULL;
        }
    }
    return parent;
}

static json_t *decode_value(struct decoder *decoder, unsigned depth)
{
    struct header header;
    json_int_t integer;
    double real;

    if (depth > TREE_MAX_DEPTH || decoder->values_left == 0 ||
        !consume_into(decoder, &header, sizeof header))
        return NULL;
    decoder->values_left--;
    switch (header.type) {
    case JSON_OBJECT:
        return decode_children(decoder, json_object(), header.count, depth + 1);
    case JSON_ARRAY:
        return decode_children(decoder, json_array(), header.count, depth + 1);
    case JSON_STRING:
        return decode_string(decoder, header.count);
    case JSON_INTEGER:
        return consume_into(decoder, &integer, sizeof integer) ? json_integer(integer) : NULL;
    case JSON_REAL: /* jansson refuses infinity and NaN */
        return consume_into(decoder, &real, sizeof real) ? json_real(real) : NULL;
    case JSON_TRUE:
    case JSON_FALSE:
        return json_boolean(header.type == JSON_TRUE);
    case JSON_NULL:
        return json_null();
    default:
        return NULL;
    }
}

json_t *tree_decode(const char *bytes, size_t size, bool keeps_numbers)
{
    struct decoder decoder = {bytes, size, TREE_MAX_VALUES, keeps_numbers};
    json_t *value = decode_value(&decoder, 1);

    if (decoder.bytes_left == 0)
        return value;
    json_decref(value);
    return NULL;
}
