#include "lib/policy/values.h"

#include "lib/policy/text.h"

#include <string.h>
#include <strings.h>

bool values_read_boolean(const struct ini_entry *entry, bool *value, struct problem *problem)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};

    if (entry == NULL)
        return true;
    for (size_t i = 0; i < COUNT(words); i++) {
        if (strcasecmp(entry->value, words[i]) == 0) {
            *value = i % 2 == 1;
            return true;
        }
    }
    return ini_refuse(entry, problem, "'%.80s' is not a boolean; write yes or no", entry->value);
}

bool values_read_list(struct arena *arena, const struct ini_entry *entry, struct list *list,
                      struct problem *problem)
{
    char *rest = entry == NULL ? NULL : arena_format(arena, "%s", entry->value);

    *list = (struct list){0};
    while (rest != NULL) {
        const char *item = text_unquote(arena, text_trim(strsep(&rest, ",")));

        if (*item == '\0')
            continue;
        if (list->count == VALUES_MAX_ITEMS)
            return ini_refuse(entry, problem, "more items than the limit of %d", VALUES_MAX_ITEMS);
        list_append(arena, list, item);
    }
    return true;
}
