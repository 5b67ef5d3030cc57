#include "lib/policy/values.h"

#include "lib/policy/text.h"

#include <string.h>

bool values_read_list(struct arena *arena, const struct ini_entry *entry, struct list *list,
                      struct problem *problem)
{
    char *rest = entry == NULL ? NULL : arena_format(arena, "%s", entry->value);

    *list = (struct list){0};
    for (const char *item; (item = values_next_item(arena, &rest)) != NULL;) {
        if (list->count == VALUES_MAX_ITEMS)
            return ini_refuse(entry, problem, "more items than the limit of %d", VALUES_MAX_ITEMS);
        list_append(arena, list, item);
    }
    return true;
}

static const char *skip_blanks(const char *text)
{
    while (text_blank_length(text) > 0)
        text += text_blank_length(text);
    return text;
}

bool values_read_words(struct arena *arena, const struct ini_entry *entry, const char *text,
                       struct list *words, struct problem *problem)
{
    char *end = arena_allocate(arena, strlen(text) + 1);

    *words = (struct list){0};
    for (text = skip_blanks(text); *text != '\0'; text = skip_blanks(text)) {
        if (words->count == VALUES_MAX_ITEMS)
            return ini_refuse(entry, problem, "more words than the limit of %d", VALUES_MAX_ITEMS);
        list_append(arena, words, end);
        while (*text != '\0' && text_blank_length(text) == 0) {
            if (*text != '"' && *text != '\'') {
                *end++ = *text++;
                continue;
            }

            const char *closing = strchr(text + 1, *text);

            if (closing == NULL)
                return ini_refuse(entry, problem,
                                  "a quote is never closed; close it, or put it "
                                  "between quotes of the other kind");
            end = mempcpy(end, text + 1, (size_t)(closing - text - 1));
            text = closing + 1;
        }
        *end++ = '\0';
    }
    if (words->count == 0 || words->items[0][0] == '\0')
        return ini_refuse(entry, problem, "is empty; name a program, like /usr/bin/node");
    return true;
}
