/* Between C strings and JSON. Each function returns NULL when memory runs out. */
#pragma once

#include <jansson.h>
#include <stdarg.h>
#include <stdbool.h>

/* A JSON string, with U+FFFD for each byte that is not UTF-8. NULL gives NULL. */
json_t *mcp_mended(const char *text);
json_t *mcp_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
json_t *mcp_base64(const unsigned char *bytes, size_t size);

/* Compact JSON text, for the caller to free. */
char *mcp_dump(const json_t *value);

/* The value as a C string, or NULL if it is no string or holds U+0000. */
const char *mcp_c_string(const json_t *value);

/* Whether the value is exactly that string. */
bool mcp_equals(const json_t *value, const char *text);

/* Whether the value is a whole number that a long long holds. JSON Schema counts 3.0 as one. */
bool mcp_is_whole(const json_t *value);
