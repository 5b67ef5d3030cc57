/* Small questions about strings and lists of them. */
#pragma once

#include "lib/base/list.h"

/* An array of the arguments that ends with NULL, and a list of them. */
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define WORDS(arena, ...) strings_list(arena, STRINGS(__VA_ARGS__))

bool string_starts_with(const char *text, const char *prefix);
bool string_ends_with(const char *text, const char *suffix);

/* The words end with NULL. */
bool string_is_among(const char *word, const char *const *words);

/* Whether the text is not empty and holds only ASCII letters, digits and the other characters. */
bool string_is_made_of(const char *text, const char *others);

/* The text up to the first of those characters, or all of it. */
const char *string_before(struct arena *arena, const char *text, const char *characters);

/* The pieces between any of those characters, but for empty ones. */
struct list string_split(struct arena *arena, const char *text, const char *characters);

/* The folder part of an absolute path. */
const char *string_folder(struct arena *arena, const char *path);

/* Appends the items of another list, from that index on. */
void strings_append_all(struct arena *arena, struct list *list, const struct list *more,
                        size_t first);

/* The words end with NULL. */
struct list strings_list(struct arena *arena, const char *const *words);

/* The items with the separator between them. */
const char *strings_join(struct arena *arena, const struct list *items, const char *separator);

/* The word that a misspelt one is nearest to, or NULL if none is near. Case does not count. */
const char *strings_nearest(const char *typed, const struct list *words);
