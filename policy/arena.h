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

/* Has arena_free call release(object). */
void arena_adopt(struct arena *arena, void *object, void (*release)(void *));

void arena_free(struct arena *arena);
