/* iniparser's own parser cuts values at '#' and ';', joins lines and keeps no line numbers. So the
 * lines are read here. */
#include "lib/policy/ini_parse.h"

#include "lib/policy/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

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
    return true;
}

static bool read_line(struct arena *arena, char *line, unsigned number, struct ini *ini,
                      struct problem *problem)
{
    char *comment = find_comment(line);
    bool may_be_cut =
        comment[0] != '\0' && !strchr("#; \t", comment[1]) && text_blank_length(comment + 1) == 0;
    const char *section = ini->count == 0 ? "" : ini->entries[ini->count - 1].section;

    *comment = '\0';
    line = text_trim(line);
    if (*line == '\0')
        return true;

    struct ini_entry *entry = &ini->entries[ini->count++];

    *entry = (struct ini_entry){ini->path, number, section, .raw = line, .may_be_cut = may_be_cut};
    if (ini->count > INI_MAX_ENTRIES)
        return ini_refuse(entry, problem, "more entries than the limit of %d", INI_MAX_ENTRIES);
    return *line == '[' ? read_section(line, entry, problem)
                        : read_key(arena, line, entry, problem);
}

bool ini_parse(struct arena *arena, int descriptor, const char *path, struct ini *ini,
               struct problem *problem)
{
    struct text text;
    size_t room = 1; /* for a line that is refused */
    char *line;

    *ini = (struct ini){.path = path};
    if (!text_read(arena, descriptor, path, &text, problem))
        return false;
    /* Each entry has one of these characters. Room for the limit itself would cost page faults. */
    for (const char *next = text.rest; *next != '\0' && room <= INI_MAX_ENTRIES; next++)
        room += *next == '=' || *next == '[';
    ini->entries = arena_allocate(arena, room * sizeof *ini->entries);
    while (text_next_line(&text, &line, problem)) {
        if (line == NULL)
            return true;
        if (!read_line(arena, line, text.line, ini, problem))
            return false;
    }
    return false;
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
    for (size_t i = ini->count; i-- > 0;) {
        const struct ini_entry *entry = &ini->entries[i];

        if (strcasecmp(entry->section, section) == 0 &&
            strcasecmp(entry->key ? entry->key : "", key ? key : "") == 0)
            return entry;
    }
    return NULL;
}
