#include "policy/values.h"

#include "policy/text.h"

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
