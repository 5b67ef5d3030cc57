/* Text for terminals and logs, in which users' text stays text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    LINE_SIZE = 4000
};

enum escape_option {
    ESCAPE_HEX = 1,        /* writes \x1b, not \033 */
    ESCAPE_KEEP_LINES = 2, /* newlines and tabs stay */
};

/* C0 and C1 controls, and the Unicode characters that break a line or turn its direction. */
bool escape_is_control(uint32_t point);

/* Copies as many whole characters as fit, with a final NUL, and returns how many bytes of the input
 * that took. Control characters, those that turn the direction of writing, and broken UTF-8 become
 * escapes. `options` is a set of escape_option. */
size_t escape_bytes(char *escaped, size_t room, const char *bytes, size_t size, unsigned options);

/* The same for a string, with no option. */
void escape_string(char *escaped, size_t room, const char *text);

/* Writes the prefix, the escaped text and a newline in one call. False unless all was written. */
bool escape_write_line(int descriptor, const char *prefix, const char *text);
