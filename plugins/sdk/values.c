/* Between C's values and JSON's. */
#include "lib/base/utf8.h"
#include "plugins/sdk/sdk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Frees the buffer. */
static json_t *string_from(struct buffer *text)
{
    json_t *string = text->has_failed ? NULL : json_stringn_nocheck(text->bytes, text->length);
    buffer_free(text);
    return string;
}

json_t *sdk_utf8_string(const char *text)
{
    json_t *string = json_string(text);
    if (string || !text)
        return string;
    struct buffer mended = {0};
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t point;
        size_t length = utf8_decode(text, (size_t)(end - text), &point);
        if (length > 0)
            buffer_add(&mended, text, length);
        else
            buffer_add_string(&mended, "\uFFFD");
        text += length > 0 ? length : 1;
    }
    return string_from(&mended);
}

json_t *sdk_format(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return NULL;
    json_t *string = sdk_utf8_string(text);
    free(text);
    return string;
}

json_t *sdk_base64(const void *bytes, size_t size)
{
    struct buffer text = {0};
    buffer_add_base64(&text, bytes, size);
    return string_from(&text);
}

bool sdk_is_whole(const json_t *value)
{
    if (!json_is_real(value))
        return json_is_integer(value);
    double number = json_real_value(value);
    return number >= -0x1p63 && number < 0x1p63 && (double)(long long)number == number;
}
