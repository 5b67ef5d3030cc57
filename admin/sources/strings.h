/* Small questions about strings and lists of them. */
#pragma once

#include "base/list.h"

#include <jansson.h>

bool string_starts_with(const char *text, const char *prefix);
bool string_ends_with(const char *text, const char *suffix);

/* Whether the word is among the words, which single spaces separate. */
bool string_is_among(const char *word, const char *words);

/* Whether the text is not empty and holds only ASCII letters, digits and the other characters. */
bool string_is_made_of(const char *text, const char *others);

/* The text up to the first of those characters, or all of it. */
const char *string_before(struct arena *arena, const char *text, const char *characters);

/* The pieces between any of those characters, but for empty ones. */
struct list string_split(struct arena *arena, const char *text, const char *characters);

/* The folder part of an absolute path. */
const char *string_folder(struct arena *arena, const char *path);

/* Whether the text holds a URL with a user, a password or a query. */
bool string_has_url_secret(const char *text);

/* Appends the items of another list, from that index on. */
void strings_append_all(struct arena *arena, struct list *list, const struct list *more,
                        size_t first);

/* A list of the arguments. */
#define WORDS(arena, ...) strings_list(arena, (const char *const[]){__VA_ARGS__, NULL})
struct list strings_list(struct arena *arena, const char *const *words);

/* Copies of the strings in an array. */
struct list strings_from_json(struct arena *arena, const json_t *array);
json_t *strings_to_json(const struct list *list);
