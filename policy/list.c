#include "policy/list.h"

#include "policy/text.h"

#include <string.h>

void list_append(struct arena *arena, struct list *list, const char *item)
{
    list->items = arena_make_room(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = item;
}

bool list_split(struct arena *arena, const struct ini_entry *entry, struct list *list,
                struct problem *problem)
{
    char *rest = entry == NULL ? NULL : arena_format(arena, "%s", entry->value);

    *list = (struct list){0};
    while (rest != NULL) {
        const char *item = text_unquote(arena, text_trim(strsep(&rest, ",")));

        if (*item == '\0')
            continue;
        if (list->count == LIST_MAX_ITEMS)
            return ini_refuse(entry, problem, "more items than the limit of %d", LIST_MAX_ITEMS);
        list_append(arena, list, item);
    }
    return true;
}

bool list_contains(const struct list *list, const char *item)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], item) == 0)
            return true;
    return false;
}
