/* The kinds of value that several policy keys share: yes or no, a list, and a command's words. */
#pragma once

#include "lib/base/list.h"
#include "lib/policy/ini.h"
#include "lib/policy/values_parse.h"

enum {
    VALUES_MAX_ITEMS = 256
};

/* Splits at commas. A NULL entry or an empty value gives an empty list. */
bool values_read_list(struct arena *arena, const struct ini_entry *entry, struct list *list,
                      struct problem *problem);

/* Splits the text with no shell: blanks separate words, quotes keep them whole, and nothing else is
 * special. */
bool values_read_words(struct arena *arena, const struct ini_entry *entry, const char *text,
                       struct list *words, struct problem *problem);
