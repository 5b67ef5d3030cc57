#include "policy/boolean.h"

#include <strings.h>

bool boolean_read(const struct ini_entry *entry, bool *value, struct problem *problem)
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
