/* iniparser cuts values at '#' and ';', joins lines and keeps no line numbers. So it is given each
 * section and key in a clean form, with the entry's number as the value, and the typed value stays
 * here. It folds case and answers look-ups. */
#include "policy/ini.h"

#include "policy/text.h"

#include <ctype.h>
#include <iniparser/iniparser.h>
#include <stdarg.h>
#include <strings.h>
#include <sys/mman.h>

bool ini_refuse(const struct ini_entry *entry, struct problem *problem, const char *format, ...)
{
    char reason[sizeof problem->text];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (entry->key == NULL)
        return problem_set(problem, "%s:%u: %s", entry->path, entry->line, reason);
    return problem_set(problem, "%s:%u: %s: %s", entry->path, entry->line, entry->key, reason);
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
    return true;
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
    if (entry.key != NULL && *entry.raw == '\0' && !ini_check_whole(&entry, problem))
        return false;

    const struct ini_key *row = find_row(keys, entry.section, entry.key);

    if (row == NULL) {
        ini->unknown = entry;
        return ini_refuse(&entry, problem, "%s [%.80s]; run 'switchboard check' for a hint",
                          entry.key ? "unknown key in" : "unknown section", entry.section);
    }
    entry.section = row->section;
    ini->entries[ini->count++] = entry;
    return true;
}

static int stay_silent(const char *format, ...)
{
    return format == NULL;
}

static void free_index(void *index)
{
    iniparser_freedict(index);
}

/* iniparser loads only by path, hence the file in memory. */
static bool make_index(struct arena *arena, struct ini *ini, struct problem *problem)
{
    int descriptor = memfd_create("policy", MFD_CLOEXEC);
    FILE *clean = descriptor < 0 ? NULL : fdopen(descriptor, "w");

    if (clean == NULL)
        return problem_set(problem, "cannot read %s: %m", ini->path);
    for (size_t i = 0; i < ini->count; i++) {
        const char *key = ini->entries[i].key;

        fprintf(clean, "[%s]\n_%s=%zu\n", ini->entries[i].section, key ? key : "", i);
    }
    iniparser_set_error_callback(stay_silent);
    if (fflush(clean) == 0 && !ferror(clean))
        ini->index = iniparser_load(arena_format(arena, "/proc/self/fd/%d", descriptor));
    fclose(clean);
    if (ini->index == NULL)
        return problem_set(problem, "cannot read %s: %m; is /proc mounted?", ini->path);
    arena_adopt(arena, ini->index, free_index);
    return true;
}

const struct ini_entry *ini_find(const struct ini *ini, const char *section, const char *key)
{
    char name[2 * INI_MAX_KEY];

    snprintf(name, sizeof name, "%s:_%s", section, key ? key : "");

    int place = ini->index == NULL ? -1 : iniparser_getint(ini->index, name, -1);

    return place < 0 || (size_t)place >= ini->count ? NULL : &ini->entries[place];
}

/* The index holds the last of two equal keys. A failed read leaves keys out of it. */
static bool check_index(const struct ini *ini, struct problem *problem)
{
    for (const struct ini_entry *entry = ini->entries; entry < ini->entries + ini->count; entry++) {
        const struct ini_entry *last = ini_find(ini, entry->section, entry->key);

        if (last == NULL)
            return ini_refuse(entry, problem, "could not be read; try again");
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
        if (line == NULL)
            return make_index(arena, ini, problem) && check_index(ini, problem);

        struct ini_entry place = {.path = path, .line = text.line};

        if (!read_line(arena, line, keys, ini, place, problem))
            return false;
    }
    return false;
}
