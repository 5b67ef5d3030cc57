/* Lines for terminals and logs, in which users' text stays text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum {
    LINE_SIZE = 4000
};

/* Copies text, cut to fit, with control characters and broken UTF-8 written as octal escapes. */
void line_escape(char *escaped, size_t size, const char *text);

/* Writes the prefix, the escaped text and a newline in one call. False unless all was written. */
bool line_write(int descriptor, const char *prefix, const char *text);
