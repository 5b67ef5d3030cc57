/* Memory that is given back all at once. Start with `struct arena arena = {0}`. */
#pragma once

#include <stddef.h>

struct arena {
    struct arena_block *newest;
};

/* Zeroed memory. These abort when memory runs out, so they never return NULL. */
void *arena_allocate(struct arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_format(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3), returns_nonnull));

/* For an array that grows one item at a time from none: returns it, or a larger copy, with room for
 * one more item and a zeroed one after that. */
void *arena_make_room(struct arena *arena, void *items, size_t count, size_t item_size)
    __attribute__((returns_nonnull));

/* Has arena_free call release(object). */
void arena_adopt(struct arena *arena, void *object, void (*release)(void *));

void arena_free(struct arena *arena);
