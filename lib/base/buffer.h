/* Bytes that grow at the end and are taken from the front. Start with `struct buffer buffer = {0}`.
 *
 * Nothing here aborts. Once memory has run out every addition fails, so one look at has_failed
 * covers a run of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct buffer {
    char *bytes; /* ends with a NUL that the length does not count; NULL until the first addition */
    size_t length;
    bool has_failed;
    size_t dropped;  /* the memory begins this far before `bytes` */
    size_t capacity; /* of that memory */
};

/* Lengthens the buffer, and returns where the new bytes belong, or NULL. */
char *buffer_extend(struct buffer *buffer, size_t length);

bool buffer_add(struct buffer *buffer, const void *bytes, size_t length);
bool buffer_add_string(struct buffer *buffer, const char *string);
bool buffer_add_format(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
bool buffer_add_base64(struct buffer *buffer, const void *bytes, size_t length);

/* Percent-encodes all but the unreserved characters of a URL. */
bool buffer_add_percent_encoded(struct buffer *buffer, const char *string);

/* Removes bytes from the front, without moving the rest. */
void buffer_drop(struct buffer *buffer, size_t length);

/* Keeps only the first bytes. */
void buffer_cut(struct buffer *buffer, size_t length);

/* Gives the memory back, and leaves the buffer as new. */
void buffer_free(struct buffer *buffer);
