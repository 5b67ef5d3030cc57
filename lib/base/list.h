/* Lists of strings, in an arena. Start with `struct list list = {0}`. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>

struct list {
    const char **items; /* ends with NULL, unless the list is empty */
    size_t count;
};

void list_append(struct arena *arena, struct list *list, const char *item);
bool list_contains(const struct list *list, const char *item);
