#include "proxy/buffer.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Lengthens the buffer, and returns where the new bytes belong, or NULL. */
static char *extend(struct buffer *buffer, size_t length)
{
    const size_t needed = buffer->length + length + 1;
    if (!buffer->has_failed && needed > buffer->size) {
        char *bytes = realloc(buffer->bytes, needed + needed / 2);
        if (bytes) {
            buffer->bytes = bytes;
            buffer->size = needed + needed / 2;
        }
        buffer->has_failed = !bytes;
    }
    if (buffer->has_failed)
        return NULL;
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
    return buffer->bytes + buffer->length - length;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
    char *room = extend(buffer, length);
    if (room && length > 0)
        memcpy(room, bytes, length);
}

void buffer_add_string(struct buffer *buffer, const char *string)
{
    buffer_add(buffer, string, strlen(string));
}

void buffer_add_format(struct buffer *buffer, const char *format, ...)
{
    char *string;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&string, format, arguments);
    va_end(arguments);
    if (length < 0) {
        buffer->has_failed = true;
        return;
    }
    buffer_add(buffer, string, (size_t)length);
    free(string);
}

void buffer_add_base64(struct buffer *buffer, const void *bytes, size_t length)
{
    char *room = extend(buffer, (length + 2) / 3 * 4);
    if (room)
        EVP_EncodeBlock((unsigned char *)room, bytes, (int)length);
}

void buffer_add_percent_encoded(struct buffer *buffer, const char *string)
{
    for (; *string; string++) {
        if (isalnum((unsigned char)*string) || strchr("-._~", *string))
            buffer_add(buffer, string, 1);
        else
            buffer_add_format(buffer, "%%%02X", (unsigned char)*string);
    }
}

void buffer_drop(struct buffer *buffer, size_t length)
{
    if (length == 0)
        return;
    buffer->length -= length;
    memmove(buffer->bytes, buffer->bytes + length, buffer->length + 1);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
