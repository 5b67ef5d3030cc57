/* UTF-8 without a locale, which a setuid program should not load. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    UTF8_LONGEST = 4
};

/* The length of the character that starts `size` bytes, or 0 if it is cut short or not well formed.
 * The size is at least 1. */
size_t utf8_decode(const char *text, size_t size, uint32_t *point);
