/* Characters that a model reads and a person does not see. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True for controls, blanks other than the space, and characters that are drawn as nothing or have
 * no agreed shape. */
bool hidden_is_character(uint32_t point);

/* Whether the string holds one, or is not UTF-8. */
bool hidden_is_in(const char *text);
