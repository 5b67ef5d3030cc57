/* Reads an INI file as people type it, and refuses whatever could be misread. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/problem.h"

enum {
    INI_MAX_ENTRIES = 2048,
    INI_MAX_KEY = 200,
};

/* One key that a file may hold. A table of them ends with a NULL section. */
struct ini_key {
    const char *section;
    const char *key; /* NULL: the section takes any key */
};

struct ini_entry {
    const char *path;
    unsigned line;
    const char *section; /* as the table spells it */
    const char *key;     /* as typed; NULL for the line that opens a section */
    const char *value;   /* trimmed, without its comment and the quotes around it */
    const char *raw;     /* the same with the quotes kept */
    bool may_be_cut;     /* its comment has no blank after the mark, as in "--channel #general" */
};

struct ini {
    const char *path;
    struct ini_entry *entries; /* in the file's order */
    size_t count;
    void *index; /* iniparser's dictionary, from section and key to a place in `entries` */
    /* After a refusal for an unknown section or key: that entry, to guess the intent from. For a
     * section, `section` is as typed and `key` is NULL. Otherwise `section` is NULL. */
    struct ini_entry unknown;
};

/* Reads the descriptor from its start, and leaves it open. The path is for messages. */
bool ini_read(struct arena *arena, int descriptor, const char *path, const struct ini_key *keys,
              struct ini *ini, struct problem *problem);

/* The entry, or NULL. A NULL key finds the line that opens the section. */
const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key);

/* Like problem_set, with "FILE:LINE: KEY: " in front, and the line in problem->line. */
bool ini_refuse(const struct ini_entry *entry, struct problem *problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The refusal of a section or key that the table lacks. */
bool ini_refuse_unknown(const struct ini_entry *entry, const char *cure, struct problem *problem);

/* For a value that would still be valid if cut short: refuses one that may have been. */
bool ini_check_whole(const struct ini_entry *entry, struct problem *problem);
