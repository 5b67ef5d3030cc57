/* Values that a chat server sends where it has none. As a user's ID, such a value would put
 * everyone into one jail. */
#pragma once

#include <stdbool.h>

/* Whether the value is a template that was never filled in, or a language's word for "nothing". */
bool value_is_unfilled(const char *value);
