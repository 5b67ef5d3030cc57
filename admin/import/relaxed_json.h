/* JSON as editors save it: with comments, trailing commas, a byte-order mark, or in UTF-16. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

#include <jansson.h>

/* Overwrites comments and trailing commas with spaces, so that every position stays what it was.
 * Strict JSON is left as it is. */
void relaxed_json_normalise(char *text, size_t length);

/* The document, or NULL. The path is for messages, and no problem quotes any of the text. */
json_t *relaxed_json_parse(struct arena *arena, const char *bytes, size_t length, const char *path,
                           struct problem *problem);
