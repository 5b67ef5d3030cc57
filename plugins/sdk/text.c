#include "plugins/sdk/text.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The length of the character that starts here, or 0 if jansson does not take it for UTF-8. */
static size_t character_length(const char *text)
{
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return 1;
    size_t length = strnlen(text, lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);
    json_t *character = json_stringn(text, length);
    bool is_valid = character;
    json_decref(character);
    return is_valid ? length : 0;
}

json_t *mcp_mended(const char *text)
{
    static const char replacement[] = "\uFFFD";
    json_t *string = json_string(text);
    if (string || !text)
        return string;
    char *mended = calloc(strlen(text) + 1, sizeof replacement - 1);
    if (!mended)
        return NULL;
    for (char *end = mended; *text;) {
        size_t length = character_length(text);
        end = length ? mempcpy(end, text, length) : stpcpy(end, replacement);
        text += length ? length : 1;
    }
    string = json_string(mended);
    free(mended);
    return string;
}

json_t *mcp_format(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return NULL;
    json_t *string = mcp_mended(text);
    free(text);
    return string;
}

json_t *mcp_base64(const unsigned char *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = calloc(size / 3 + 1, 4);
    if (!text)
        return NULL;
    size_t length = 0;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = size - at < 3 ? size - at : 3;
        unsigned group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (unsigned)bytes[at + i] << (16 - 8 * i);
        memset(text + length, '=', 4);
        for (size_t i = 0; i <= count; i++)
            text[length + i] = digits[group >> (18 - 6 * i) & 63];
        length += 4;
    }
    json_t *string = json_stringn_nocheck(text, length);
    free(text);
    return string;
}

/* Whether every real in the value reads back the same from DBL_DIG digits. */
static bool has_only_short_reals(const json_t *value, int depth)
{
    if (depth > JSON_PARSER_MAX_DEPTH)
        return false;
    if (json_is_real(value)) {
        char text[32];
        (void)snprintf(text, sizeof text, "%.*g", DBL_DIG, json_real_value(value));
        return strtod(text, NULL) == json_real_value(value);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!has_only_short_reals(json_array_get(value, i), depth + 1))
            return false;
    json_t *object = (json_t *)value;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        if (!has_only_short_reals(json_object_iter_value(at), depth + 1))
            return false;
    return true;
}

/* jansson's own 17 digits would show a model 12.3 as 12.300000000000001. */
char *mcp_dump(const json_t *value)
{
    size_t digits = has_only_short_reals(value, 0) ? DBL_DIG : DBL_DECIMAL_DIG;
    return json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(digits));
}

const char *mcp_c_string(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

bool mcp_equals(const json_t *value, const char *text)
{
    const char *own = mcp_c_string(value);
    return own && strcmp(own, text) == 0;
}

bool mcp_is_whole(const json_t *value)
{
    if (!json_is_real(value))
        return json_is_integer(value);
    double number = json_real_value(value);
    return number >= -0x1p63 && number < 0x1p63 && (double)(long long)number == number;
}
