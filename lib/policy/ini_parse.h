/* Splits an INI file into entries. This is all of INI that the setuid program links: it looks up a
 * few keys, and the builder checks the same sealed file with ini_read before any plugin runs. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

enum {
    INI_MAX_ENTRIES = 2048,
    INI_MAX_KEY = 200,
};

struct ini_entry {
    const char *path;
    unsigned line;
    const char *section; /* as typed; after ini_read, as its table spells it */
    const char *key;     /* as typed; NULL for the line that opens a section */
    const char *value;   /* trimmed, without its comment and the quotes around it */
    const char *raw;     /* the same with the quotes kept */
    bool may_be_cut;     /* its comment has no blank after the mark, as in "--channel #general" */
};

struct ini {
    const char *path;
    struct ini_entry *entries; /* in the file's order */
    size_t count;
    /* After ini_read has refused an unknown section or key: that entry, to guess the intent from.
     * For a section, `section` is as typed and `key` is NULL. Otherwise `section` is NULL. */
    struct ini_entry unknown;
};

/* Reads the descriptor from its start, and leaves it open. The path is for messages. If a line is
 * refused, what was read of it is the last entry. */
bool ini_parse(struct arena *arena, int descriptor, const char *path, struct ini *ini,
               struct problem *problem);

/* The entry, in any letter case, or NULL. A NULL key finds the line that opens the section. */
const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key);

/* Like problem_set, with "FILE:LINE: KEY: " in front, and the line in problem->line. */
bool ini_refuse(const struct ini_entry *entry, struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
