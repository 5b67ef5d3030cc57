/* iniparser's own parser cuts values at '#' and ';', joins lines and keeps no line numbers. So the
 * lines are read here, and its dictionary is the index: it folds case and answers look-ups. */
#include "lib/policy/ini.h"

#include "lib/policy/text.h"

#include <ctype.h>
#include <iniparser/iniparser.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

enum {
    INDEX_NAME_SIZE = 2 * INI_MAX_KEY
};

bool ini_refuse(const struct ini_entry *entry, struct problem *problem, const char *format, ...)
{
    char reason[sizeof problem->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (entry->key == NULL)
        problem_set(problem, "%s:%u: %s", entry->path, entry->line, reason);
    else
        problem_set(problem, "%s:%u: %s: %s", entry->path, entry->line, entry->key, reason);
    problem->line = entry->line;
    return false;
}

bool ini_refuse_unknown(const struct ini_entry *entry, const char *cure, struct problem *problem)
{
    return ini_refuse(entry, problem, "%s [%.80s]; %s",
                      entry->key ? "unknown key in" : "unknown section", entry->section, cure);
}

bool ini_check_whole(const struct ini_entry *entry, struct problem *problem)
{
    return entry == NULL || !entry->may_be_cut ||
           ini_refuse(entry, problem,
                      "part of the value reads as a comment; put it in quotes, or "
                      "put a blank after the comment's mark");
}

/* A comment starts the line or follows a blank. A quote opens unless it is inside a word. */
static char *find_comment(char *start)
{
    char *line = start;

    for (char previous = ' '; *line != '\0'; previous = *line++) {
        size_t blank = text_blank_length(line);

        if ((blank > 0 || line == start) && strspn(line + blank, "#;") > 0)
            return line + blank;
        if (strchr("\"'", *line) && !isalnum((unsigned char)previous) && strchr(line + 1, *line))
            line = strchr(line + 1, *line);
    }
    return line;
}

/* The table's row for the key or, given NULL, the section's first row. */
static const struct ini_key *find_row(const struct ini_key *row, const char *section,
                                      const char *key)
{
    for (; row->section != NULL; row++)
        if (strcasecmp(row->section, section) == 0 &&
            (key == NULL || row->key == NULL || strcasecmp(row->key, key) == 0))
            return row;
    return NULL;
}

static bool read_section(char *line, struct ini_entry *entry, struct problem *problem)
{
    if (line[strlen(line) - 1] != ']')
        return ini_refuse(entry, problem, "'%.80s' should be a name in [brackets], alone", line);
    line[strlen(line) - 1] = '\0';
    entry->section = text_trim(line + 1);
    return true;
}

static bool read_key(struct arena *arena, char *line, struct ini_entry *entry,
                     struct problem *problem)
{
    char *equals = strchr(line, '=');

    if (equals == NULL || equals == line || equals - line > INI_MAX_KEY)
        return ini_refuse(entry, problem, "'%.80s' should be 'key = value', on one line", line);
    *equals = '\0';
    entry->key = text_trim(line);
    entry->raw = text_trim(equals + 1);
    entry->value = text_unquote(arena, entry->raw);
    if (entry->section[0] == '\0')
        return ini_refuse(entry, problem, "no [section] is open; add one above this line");
    if (*entry->raw != '\0' && strchr("\"'", *entry->raw) && !strchr(entry->raw + 1, *entry->raw))
        return ini_refuse(entry, problem, "the quote is never closed; close it on the same line");
    return *entry->raw != '\0' || ini_check_whole(entry, problem);
}

static bool read_line(struct arena *arena, char *line, const struct ini_key *keys, struct ini *ini,
                      struct ini_entry entry, struct problem *problem)
{
    char *comment = find_comment(line);

    entry.may_be_cut =
        comment[0] != '\0' && !strchr("#; \t", comment[1]) && text_blank_length(comment + 1) == 0;
    *comment = '\0';
    line = text_trim(line);
    if (*line == '\0')
        return true;
    if (ini->count == INI_MAX_ENTRIES)
        return ini_refuse(&entry, problem, "more entries than the limit of %d", INI_MAX_ENTRIES);
    if (!text_is_plain(line))
        return ini_refuse(&entry, problem, "not plain UTF-8 text; save the file as UTF-8");
    entry.section = ini->count == 0 ? "" : ini->entries[ini->count - 1].section;
    if (*line == '[' ? !read_section(line, &entry, problem)
                     : !read_key(arena, line, &entry, problem))
        return false;

    const struct ini_key *row = find_row(keys, entry.section, entry.key);

    if (row == NULL) {
        ini->unknown = entry;
        return ini_refuse_unknown(&entry, "run 'switchboard check' for a hint", problem);
    }
    entry.section = row->section;
    ini->entries[ini->count++] = entry;
    return true;
}

static void free_index(void *index)
{
    iniparser_freedict(index);
}

static void name_in_index(char name[INDEX_NAME_SIZE], const char *section, const char *key)
{
    snprintf(name, INDEX_NAME_SIZE, "%s:%s", section, key ? key : "");
}

/* Without memory, iniparser may drop an entry and say nothing. check_index notices. */
static void make_index(struct arena *arena, struct ini *ini)
{
    char name[INDEX_NAME_SIZE];

    ini->index = dictionary_new(0);
    arena_adopt(arena, ini->index, free_index);
    for (size_t i = 0; i < ini->count; i++) {
        name_in_index(name, ini->entries[i].section, ini->entries[i].key);
        iniparser_set(ini->index, name, arena_format(arena, "%zu", i));
    }
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
    char name[INDEX_NAME_SIZE];

    name_in_index(name, section, key);

    int place = ini->index == NULL ? -1 : iniparser_getint(ini->index, name, -1);

    return place < 0 ? NULL : &ini->entries[place];
}

/* The index holds the last of two equal keys. */
static bool check_index(const struct ini *ini, struct problem *problem)
{
    for (const struct ini_entry *entry = ini->entries; entry < ini->entries + ini->count; entry++) {
        const struct ini_entry *last = ini_find(ini, entry->section, entry->key);

        if (last == NULL || last < entry)
            return ini_refuse(entry, problem, "could not be read; free some memory and try again");
        if (last != entry && entry->key != NULL)
            return ini_refuse(last, problem, "given twice, first on line %u; keep one",
                              entry->line);
    }
    return true;
}

bool ini_read(struct arena *arena, int descriptor, const char *path, const struct ini_key *keys,
              struct ini *ini, struct problem *problem)
{
    struct text text;
    char *line;

    *ini = (struct ini){.path = path};
    if (!text_read(arena, descriptor, path, &text, problem))
        return false;

    size_t room = 0;

    /* Each entry has one of these. Room for the limit itself would cost page faults. */
    for (const char *next = text.rest; *next != '\0' && room < INI_MAX_ENTRIES; next++)
        room += *next == '=' || *next == '[';
    ini->entries = arena_allocate(arena, room * sizeof *ini->entries);
    while (text_next_line(&text, &line, problem)) {
        if (line == NULL) {
            make_index(arena, ini);
            return check_index(ini, problem);
        }

        struct ini_entry place = {.path = path, .line = text.line};

        if (!read_line(arena, line, keys, ini, place, problem))
            return false;
    }
    return false;
}
