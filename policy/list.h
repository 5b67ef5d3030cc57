/* Lists of strings, and the comma-separated values that give them. */
#pragma once

#include "policy/ini.h"

enum {
    LIST_MAX_ITEMS = 256
};

struct list {
    const char **items; /* ends with NULL, unless the list is empty */
    size_t count;
};

/* Splits at commas. A NULL entry or an empty value gives an empty list. */
bool list_split(struct arena *arena, const struct ini_entry *entry, struct list *list,
                struct problem *problem);

void list_append(struct arena *arena, struct list *list, const char *item);
bool list_contains(const struct list *list, const char *item);
