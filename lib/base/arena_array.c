/* The part of lib/base/arena.h that the setuid program does not link. */
#include "lib/base/arena.h"

#include <string.h>

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t item_size)
{
    /* There is room up to the next power of two. */
    if ((count & (count - 1)) != 0)
        return items;

    void *larger = arena_allocate(arena, (2 * count + 2) * item_size);

    return count == 0 ? larger : memcpy(larger, items, count * item_size);
}
