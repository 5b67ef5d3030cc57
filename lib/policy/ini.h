/* Reads an INI file as people type it, and refuses whatever could be misread. */
#pragma once

#include "lib/policy/ini_parse.h"

/* One key that a file may hold. A table of them ends with a NULL section. */
struct ini_key {
    const char *section;
    const char *key; /* NULL: the section takes any key */
};

/* Like ini_parse, and then refuses unknown or repeated keys and text that could be misread. */
bool ini_read(struct arena *arena, int descriptor, const char *path, const struct ini_key *keys,
              struct ini *ini, struct problem *problem);

/* The refusal of a section or key that the table lacks. */
bool ini_refuse_unknown(const struct ini_entry *entry, const char *cure, struct problem *problem);

/* For a value that would still be valid if cut short: refuses one that may have been. */
bool ini_check_whole(const struct ini_entry *entry, struct problem *problem);
