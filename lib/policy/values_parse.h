/* The kinds of value that the setuid program reads. lib/policy/values.h has the others. */
#pragma once

#include "lib/policy/ini_parse.h"

/* Takes yes, true, on, 1 and their opposites, in any case. A NULL entry keeps the value. */
bool values_read_boolean(const struct ini_entry *entry, bool *value, struct problem *problem);

/* Cuts the next item that is not empty off a list with commas, or returns NULL at its end. */
const char *values_next_item(struct arena *arena, char **rest);
