/* Bytes that grow. Start with `struct buffer buffer = {0}`, and check has_failed once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes; /* ends with a NUL that the length does not count; NULL until the first addition */
    size_t length;
    size_t size;
    bool has_failed; /* memory ran out */
};

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_string(struct buffer *buffer, const char *string);
void buffer_add_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_add_base64(struct buffer *buffer, const void *bytes, size_t length);

/* Percent-encodes all but the unreserved characters of a URL. */
void buffer_add_percent_encoded(struct buffer *buffer, const char *string);

/* Removes bytes from the front. */
void buffer_drop(struct buffer *buffer, size_t length);

void buffer_free(struct buffer *buffer);
