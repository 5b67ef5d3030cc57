#include "lib/base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct arena_block {
    struct arena_block *older;
    void *object;
    void (*release)(void *);
};

void arena_adopt(struct arena *arena, void *object, void (*release)(void *))
{
    struct arena_block *block = malloc(sizeof *block);

    if (block == NULL || object == NULL)
        abort();
    *block = (struct arena_block){arena->newest, object, release};
    arena->newest = block;
}

void *arena_allocate(struct arena *arena, size_t size)
{
    void *memory = calloc(1, size == 0 ? 1 : size);

    arena_adopt(arena, memory, free);
    return memory;
}

char *arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);
    arena_adopt(arena, text, free);
    return text;
}

void arena_free(struct arena *arena)
{
    while (arena->newest != NULL) {
        struct arena_block *block = arena->newest;

        arena->newest = block->older;
        block->release(block->object);
        free(block);
    }
}
