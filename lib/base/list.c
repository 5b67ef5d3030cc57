#include "lib/base/list.h"

#include <string.h>

void list_append(struct arena *arena, struct list *list, const char *item)
{
    list->items = arena_make_room(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

bool list_contains(const struct list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], item) == 0)
            return true;
    return false;
}
