/* Splits a command into arguments, with no shell. */
#pragma once

#include "policy/list.h"

/* Blanks separate words, quotes keep them whole, and nothing else is special. */
bool words_split(struct arena *arena, const struct ini_entry *entry, const char *text,
                 struct list *words, struct problem *problem);
