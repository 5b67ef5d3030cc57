#include "lib/policy/values_parse.h"

#include "lib/policy/text.h"

#include <string.h>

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

const char *values_next_item(struct arena *arena, char **rest)
{
    while (*rest != NULL) {
        const char *item = text_unquote(arena, text_trim(strsep(rest, ",")));

        if (*item != '\0')
            return item;
    }
    return NULL;
}
