/* UTF-8 without a locale, which a setuid program should not load. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns the length of the first character of a string, or 0 if it is not well formed. */
size_t utf8_decode(const char *text, uint32_t *point);
